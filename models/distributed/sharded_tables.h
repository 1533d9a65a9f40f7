#pragma once

#include <optional>
#include <vector>

#include "weft/models/distributed/dense_sum.h"
#include "weft/models/distributed/row_exchange.h"
#include "weft/models/step/table_store.h"

namespace weft {

/// Tables whose rows are spread over a group's ranks. In a step, owners lend each worker its
/// distinct rows, and workers return their gradients beside the dense gradient. The mathematics is
/// that of one device on the whole batch.
class ShardedTables final : public TableStore, private PlanReader {
 public:
  /// `held` is from ProcessGroup::held_part, and `capacity` is that of one worker's batch.
  /// `average` is as for ResidentTables.
  ShardedTables(const Network& held, const Weights& weights, const Weights& average,
                const BatchCapacity& capacity, const WorkspaceOptions& options,
                const OptimizerSettings& settings);
  ~ShardedTables() override { group_.link().abandon(); }

  /// The memory that it takes beside the weights and their state.
  static u64 estimate_bytes(const Network& held, const BatchCapacity& capacity);

  Workspace& space() override { return training_.space(); }
  Optimizer& optimizer() override { return optimizer_; }
  PlanReader* reader() override { return this; }
  void expect(const StepControls& controls) override { expected_.push_back(controls); }
  void learn() override;
  /// Every rank gets every output, so all reach the same metrics and stop together.
  void forward(const Weights& weights, const Dataset& rows, TakeOutputs take) override;

 private:
  u64 steps_at_once(u64 most) override;
  void run(const PlannedSteps& steps) override;
  void backward();
  void clip();

  ProcessGroup& group_;
  const Roles& roles_;
  const Network& held_;
  float clip_norm_;
  RowExchange training_;
  /// The owner's side of the update. Its batch is the rows that any worker used.
  Workspace owned_;
  Optimizer optimizer_;
  std::optional<RowMerger> merger_;
  DenseSum dense_sum_;
  /// By layer: where the dense gradient is final from, once the backward pass has been through it.
  std::vector<u64> final_from_;
  Tensor norm_partials_;  ///< A row from each owner.
  std::vector<StepControls> expected_;
  Tensor controls_;  ///< A row for each step in hand.

  std::optional<RowExchange> predicting_;
  std::unique_ptr<BatchSource> predicted_batches_;
};

}  // namespace weft
