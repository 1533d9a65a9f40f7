#pragma once

#include "weft/runtime/device.h"

namespace weft {

/// What follows a matrix product, in this order.
struct MatmulOptions {
  bool transpose_a = false;
  bool transpose_b = false;
  bool accumulate = false;  ///< Add the old c.
  Tensor bias;              ///< Add this 1×n row to each row.
  bool relu = false;
  Tensor mask;  ///< Zero c wherever this m×n matrix is not positive: ReLU's gradient.
  const ResultSink* sink = nullptr;  ///< Gets those rows of c that it suits a CPU to hand over.
};

/// c = op(a) · op(b). Any of them may have a stride; no dimension may be zero.
WEFT_API void matmul(Device& device, const Tensor& a, const Tensor& b, const Tensor& c,
                     const MatmulOptions& options = {});

/// The elements of scratch that column_sums needs for up to `rows` rows.
WEFT_API u64 column_sums_scratch(u64 rows, u64 columns);

/// sums[0][j] = Σ_i x[i][j], in a fixed order: a bias's gradient.
WEFT_API void column_sums(Device& device, const Tensor& x, const Tensor& sums,
                          const Tensor& scratch);

}  // namespace weft
