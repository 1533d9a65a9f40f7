#pragma once

#include <span>
#include <vector>

#include "weft/models/learner.h"
#include "weft/ops/conformance/reference.h"

namespace weft::bench {

using conformance::Matrix;

/// A network on one batch, in double precision and plain loops. It goes by each layer's kind, and
/// uses none of the ops. Dropout is left out.
///
/// Weights and gradients are in the order of Weights::matrices. Of a table they hold only the
/// rows that the batch uses.
class Reference {
 public:
  Reference(const Network& network, const Dataset& data, std::vector<u64> rows, Threads& threads);

  /// The sorted rows that the batch uses of a matrix, or null for a dense one.
  const std::vector<u32>* rows_in_use(std::size_t matrix) const;
  bool frozen(std::size_t matrix) const;

  /// The caller fills `weights` first.
  const Matrix& forward();
  /// The batch's loss. Sets the output's gradient to that of `scale` times it.
  StepLoss loss(LossKind kind, double scale);
  Matrix& output_gradient() { return value_gradients_[network_.output().index]; }
  /// Fills `gradients`.
  void backward();

  std::vector<Matrix> weights;
  std::vector<Matrix> gradients;

 private:
  /// The same call adds a layer's output to its value, or its share to the gradients below.
  void apply(const Layer& layer, bool back);
  void apply_dense(const Layer& layer, bool back);
  /// Going back, `y` is its gradient.
  void apply_product(const Matrix& x, Matrix& x_gradient, Parameter parameter, Matrix& y,
                     bool back);
  void apply_convolution(const Layer& layer, bool back);
  void apply_norm(const Layer& layer, bool back);
  void apply_sequences(const Layer& layer, bool back);
  void apply_lookup(TableSet set, Matrix& output, bool back);
  void apply_to_sample(const Layer& layer, u64 sample, bool back);
  std::span<const u32> ids_of(u32 field, u64 row) const;
  std::size_t matrix_of(TableSet set, u32 table) const;

  const Network& network_;
  const Dataset& data_;
  std::vector<u64> rows_;
  Threads& threads_;
  std::vector<std::vector<u32>> rows_in_use_;
  std::vector<Matrix> values_;
  std::vector<Matrix> value_gradients_;
};

}  // namespace weft::bench
