#pragma once

#include "weft/ops/dense/dense.h"

namespace weft::cpu {

/// Rows are summed in blocks of this many, each into one row of the scratch.
constexpr u64 kColumnSumBlock = 128;

void column_sums(Threads& threads, const Tensor& x, const Tensor& sums, const Tensor& scratch);

}  // namespace weft::cpu
