#pragma once

#include "weft/ops/embedding/embedding_kernels.h"

namespace weft {

/// The part of a projected layer that meets the fields of shared tables. They are looked up and
/// multiplied for each sample.
class SharedFields {
 public:
  /// result = xᵀ · y_gradient, now or later in the step.
  using WeightGradient =
      FunctionRef<void(const Tensor& x, const Tensor& y_gradient, const Tensor& result)>;

  /// Null if no table is shared.
  static std::shared_ptr<const SharedFields> of(const EmbeddingSetup& whole);

  void forward(const Tensor& weights, bool accumulate, const Tensor& output) const;
  /// Writes their rows of `weight_gradient`, and their tables' row gradients.
  void backward(const Tensor& output_gradient, const Tensor& weights, const Tensor& weight_gradient,
                WeightGradient multiply) const;

 private:
  /// Fields that are neighbours in the whole lookup.
  struct Run {
    u64 weight_row;
    u64 column;
    u64 width;
  };

  Tensor columns(const Tensor& all, u64 first, u64 count) const;

  std::unique_ptr<Embedding::Kernels> kernels_;
  std::vector<Run> runs_;
  Tensor values_;
  Tensor gradient_;
};

}  // namespace weft
