#pragma once

#include "weft/ops/elementwise/elementwise.h"

namespace weft::cpu {

void scale_add(Threads& threads, float a, const Tensor& x, float b, const Tensor& y);
void multiply_add(Threads& threads, const Tensor& a, const Tensor& b, const Tensor& addend,
                  const Tensor& y);
void relu_backward(Threads& threads, const Tensor& output, const Tensor& gradient);
void dropout(Threads& threads, const Tensor& x, const Tensor& y, float rate, u32 seed,
             const Tensor& control);
void piecewise_linear(Threads& threads, const Tensor& x, const Tensor& y);

}  // namespace weft::cpu
