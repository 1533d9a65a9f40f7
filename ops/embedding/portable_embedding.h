#pragma once

#include "weft/ops/embedding/embedding_plan.h"
#include "weft/ops/embedding/projection.h"
#include "weft/ops/embedding/update_launch.h"

namespace weft {

/// Embedding's ops in the dialect, and the parts of them that a fused step launches with others.
class PortableEmbedding final : public Embedding::Kernels {
 public:
  explicit PortableEmbedding(EmbeddingSetup checked);

  void lookup(const Tensor& output) override;
  void project(const Tensor& weights, const Tensor& bias, bool accumulate, bool relu,
               const Tensor& output) override;
  void project_backward(const Tensor& output_gradient, const Tensor& weights,
                        const Tensor& weight_gradient, const ResultSink* sink) override;
  bool projection_is_cheaper() const override { return projection_ && projection_->is_cheaper(); }
  void sum_gradients(const Tensor& output_gradient) override;
  void square_sums(const Tensor& partials) override;
  void update(const UpdateRule& rule, const Tensor& control, const TableState& state,
              const Tensor& output_gradient) override;

  /// One for each shard.
  const std::vector<LookupPlan>& lookups() const { return lookups_; }
  const SumPlan& sums() const { return *sums_; }
  const PortableProjection& projection() const;
  /// Whether any table is not frozen.
  bool learns() const { return learning_tables_.rows() > 0; }
  /// Appends the update of each shard. It sums `output_gradient` with the pieces that sums() has
  /// made of it or, if that is absent, takes the row gradients.
  void list_updates(const UpdateRule& rule, const Tensor& control, const TableState& state,
                    const Tensor& output_gradient, std::vector<ShardUpdate>& updates) const;

 private:
  void plan_lookups();
  void plan_updates();

  std::vector<LookupPlan> lookups_;
  std::unique_ptr<SumPlan> sums_;
  std::vector<JobList> updates_;
  std::vector<ShardUpdate> listed_;
  Tensor learning_tables_;
  std::unique_ptr<PortableProjection> projection_;
};

}  // namespace weft
