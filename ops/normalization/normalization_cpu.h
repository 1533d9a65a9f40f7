#pragma once

#include "weft/runtime/device.h"

namespace weft {

/// A row becomes (x - mean) / √(square_share · Σ (x - mean)² + epsilon), where
/// mean = mean_share · Σ x.
struct NormRule {
  float mean_share = 0;
  float square_share = 0;
  float epsilon = 0;
};

namespace cpu {

void normalize(Threads& threads, NormRule rule, const Tensor& x, const Tensor& weight,
               const Tensor& bias, const Tensor& y);
void normalize_backward(Threads& threads, NormRule rule, const Tensor& x, const Tensor& weight,
                        const Tensor& y_gradient, const Tensor& x_gradient, bool accumulate,
                        const Tensor& weight_terms);

}  // namespace cpu
}  // namespace weft
