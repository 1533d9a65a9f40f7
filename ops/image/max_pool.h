#pragma once

#include "weft/ops/image/image_shape.h"
#include "weft/runtime/device.h"

// All tensors are contiguous. Images have a row each.
namespace weft {

/// Padding never wins.
struct MaxPool {
  ImageShape input;
  Window window{.size = 2, .stride = 2};

  /// Throws if the shape cannot be right.
  WEFT_API ImageShape output() const;
};

/// y = the largest value of each channel in each window, or a NaN if there is one. `choices`,
/// shaped like y, receives the place in the window of the first such value, as a float.
WEFT_API void max_pool(Device& device, const MaxPool& shape, const Tensor& x, const Tensor& y,
                       const Tensor& choices);

/// Sends each element of dy to the input that was chosen. If `mask` is present, nothing is sent
/// where it is not positive: y as the mask gives the gradient before an earlier ReLU.
WEFT_API void max_pool_backward(Device& device, const MaxPool& shape, const Tensor& choices,
                                const Tensor& dy, const Tensor& mask, const Tensor& dx,
                                bool accumulate);

}  // namespace weft
