#pragma once

#include "weft/runtime/device.h"

// Each row of x holds x.columns / width vectors of `width` elements. Tensors may have strides.
// A backward op adds to `x_gradient` if `accumulate`, and overwrites it if not.
namespace weft {

/// A factorisation machine's pair term, element by element: y[i][d] = Σ_{a<b} x_a[d] · x_b[d].
/// y has `width` columns.
WEFT_API void pair_products(Device& device, const Tensor& x, u32 width, const Tensor& y);
WEFT_API void pair_products_backward(Device& device, const Tensor& x, u32 width,
                                     const Tensor& y_gradient, const Tensor& x_gradient,
                                     bool accumulate);

/// DLRM's interaction: y[i][a(a-1)/2 + b] = x_a · x_b for each b < a.
WEFT_API void pair_dots(Device& device, const Tensor& x, u32 width, const Tensor& y);
WEFT_API void pair_dots_backward(Device& device, const Tensor& x, u32 width,
                                 const Tensor& y_gradient, const Tensor& x_gradient,
                                 bool accumulate);

}  // namespace weft
