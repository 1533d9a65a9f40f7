#pragma once

#include "weft/ops/sequence/sequence.h"

namespace weft::cpu {

/// Positions in host memory that have been checked.
class Positions {
 public:
  explicit Positions(const Tensor& column)
      : data_(column.host_data()), stride_(column.stride()), rows_(column.rows()) {}

  /// The first row of a row's sequence. Past the last row it is their number.
  u64 start_of(u64 row) const {
    return row < rows_ ? row - static_cast<u32>(data_[row * stride_]) : rows_;
  }
  /// Whether a row has one before it in its sequence.
  bool continues(u64 row) const { return row < rows_ && data_[row * stride_] != 0; }

 private:
  const float* data_;
  u64 stride_;
  u64 rows_;
};

/// A task takes one head of about so many rows, in whole sequences.
constexpr u64 kAttendedInTask = 256;

/// Without `y_gradient` it is the forward pass. `bias_sums` has a row for each run of rows.
void attend(Threads& threads, const AttentionTensors& tensors, const Tensor& y_gradient = {},
            const Tensor& qkv_gradient = {}, const Tensor& bias_sums = {});

/// Without `y_gradient` it is the forward pass.
void recur(Threads& threads, const LstmTensors& tensors, const Tensor& y_gradient = {});

}  // namespace weft::cpu
