#pragma once

#include "weft/ops/optimizer/optimizer.h"

namespace weft::cpu {

void update_dense(Threads& threads, const UpdateRule& rule, const Tensor& control,
                  const Tensor& gradient, const Tensor& weights, const Tensor& first,
                  const Tensor& second);
void square_sums(Threads& threads, const Tensor& x, const Tensor& partials);
void clip_gradients(const Tensor& partials, float max_norm, const Tensor& controls);

}  // namespace weft::cpu
