#pragma once

#include "weft/runtime/device.h"

namespace weft {

enum class Norm {
  layer,       ///< (x - mean) / √(variance + 1e-5)
  unit_length  ///< x / √(Σ x² + 1e-12)
};

/// Each row of x, normalised, times `weight`, plus `bias`. Those are 1×n, or both absent.
WEFT_API void normalize(Device& device, Norm norm, const Tensor& x, const Tensor& weight,
                        const Tensor& bias, const Tensor& y);

/// `weight_terms`, which goes with `weight`, gets a row for each of x. Its column sums are the
/// weight's gradient, as those of `y_gradient` are the bias's.
WEFT_API void normalize_backward(Device& device, Norm norm, const Tensor& x, const Tensor& weight,
                                 const Tensor& y_gradient, const Tensor& x_gradient,
                                 bool accumulate, const Tensor& weight_terms);

}  // namespace weft
