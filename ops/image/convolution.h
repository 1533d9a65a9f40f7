#pragma once

#include "weft/ops/image/image_shape.h"
#include "weft/runtime/device.h"

// All tensors are contiguous. Images have a row each.
namespace weft {

/// The weights have a column for each filter, and a row for each element of the window, in the
/// order of an image. Padding reads as zero.
struct Convolution {
  ImageShape input;
  Window window;
  u32 filters = 0;

  constexpr ImageShape output() const {
    return {window.positions(input.height), window.positions(input.width), filters};
  }
  constexpr u64 weight_rows() const { return u64{window.size} * window.size * input.channels; }
};

/// The elements of scratch that both passes need for up to so many images. Throws if the shape
/// cannot be right.
WEFT_API u64 convolution_scratch(const Convolution& shape, u64 images);

/// y = each window of x · weights + bias, through ReLU if asked for. The bias may be absent.
WEFT_API void convolve(Device& device, const Convolution& shape, const Tensor& x,
                       const Tensor& weights, const Tensor& bias, bool relu, const Tensor& y,
                       const Tensor& scratch);

/// Where convolve_backward writes.
struct ConvolutionGradients {
  Tensor weights;
  Tensor bias;
  Tensor input;             ///< May be absent.
  bool accumulate = false;  ///< Add the input's old gradient.
  Tensor mask;              ///< Then zero it wherever this is not positive, as matmul does.
};

/// `dy` is the gradient before ReLU. All sums run in a fixed order.
WEFT_API void convolve_backward(Device& device, const Convolution& shape, const Tensor& x,
                                const Tensor& weights, const Tensor& dy,
                                const ConvolutionGradients& gradients, const Tensor& scratch);

}  // namespace weft
