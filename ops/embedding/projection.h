#pragma once

#include <memory>

#include "weft/ops/embedding/embedding_plan.h"

namespace weft {

enum class ProjectionProduct : u32 {
  rows,             ///< products = rows · weights
  row_gradients,    ///< row gradients = product gradients · weightsᵀ
  weight_gradient,  ///< weight gradient = rowsᵀ · product gradients
};

/// Where a table starts among the slots' rows, their products and the weights. One that is
/// not projected has no width.
struct ProjectionJob {
  u64 rows = 0;
  u64 products = 0;
  u64 weights = 0;
  u32 width = 0;
  u32 slot_count = 0;
};

/// Embedding::project and its backward pass, in the dialect.
class PortableProjection {
 public:
  explicit PortableProjection(const EmbeddingSetup& setup);

  /// The memory it would take: a projected row for each slot that the batch can have.
  static u64 product_bytes(const EmbeddingSetup& setup);

  void forward(const Tensor& weights, const Tensor& bias, u32 steps, const Tensor& output) const;
  void backward(const Tensor& output_gradient, const Tensor& weights,
                const Tensor& weight_gradient) const;
  bool is_cheaper() const;

  /// The first half of backward(), for a caller that multiplies these in a launch of its own.
  void sum_by_slot(const Tensor& output_gradient) const {
    sums_->sum_slots(output_gradient, products_);
  }
  const std::vector<ProjectionJob>& tables() const { return tables_; }
  const Tensor& rows() const { return rows_; }
  const Tensor& products() const { return products_; }

 private:
  void multiply(ProjectionProduct kind, const Tensor& tasks, const Tensor& a, const Tensor& b,
                const Tensor& c) const;

  const EmbeddingSetup* setup_;
  Tensor rows_;      ///< Each slot's row, laid out like the row gradients.
  Tensor products_;  ///< Each slot's product, then that product's gradient.
  std::vector<ProjectionJob> tables_;
  Tensor jobs_;
  Tensor product_tasks_;
  Tensor row_gradient_tasks_;
  Tensor weight_gradient_tasks_;
  std::vector<JobList> gathers_;
  std::unique_ptr<LookupPlan> lookup_;
  std::unique_ptr<SumPlan> sums_;
};

}  // namespace weft
