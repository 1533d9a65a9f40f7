#pragma once

#include "weft/ops/optimizer/optimizer.h"

namespace weft::cpu {

/// Applies a rule to one row, or to a run of dense weights. Row-wise Adagrad is Adagrad here.
using RowUpdate = void (*)(const UpdateRule& rule, const UpdateControl& control,
                           const float* gradient, float* weights, float* first, float* second,
                           u64 width);
RowUpdate row_update(OptimizerKind kind);

void update_dense(Threads& threads, const UpdateRule& rule, const Tensor& control,
                  const Tensor& gradient, const Tensor& weights, const Tensor& first,
                  const Tensor& second);
void square_sums(Threads& threads, const Tensor& x, const Tensor& partials);
void clip_gradients(const Tensor& partials, float max_norm, const Tensor& controls);

}  // namespace weft::cpu
