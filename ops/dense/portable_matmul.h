#pragma once

#include <optional>

#include "weft/ops/dense/dense.h"
#include "weft/ops/tiling.h"

namespace weft {

/// matmul in one launch of Weft's own kernels, whatever library the device has. It checks nothing.
/// A check may name the tiling, whatever suits the device.
void portable_matmul(Device& device, const Tensor& a, const Tensor& b, const Tensor& c,
                     const MatmulOptions& options, std::optional<Tiling> tiling = {});

/// Adds the bias, and applies ReLU and the mask, after a library's product.
void finish_product(Device& device, const Tensor& c, const MatmulOptions& options);

}  // namespace weft
