#pragma once

#include <optional>
#include <vector>

#include "weft/models/distributed/process_group.h"
#include "weft/models/distributed/row_borrower.h"
#include "weft/models/distributed/row_owner.h"
#include "weft/models/step/table_store.h"

namespace weft {

/// Tables whose rows are spread over a group's ranks. A step has three exchanges: workers ask for
/// their distinct rows, owners lend them, and workers return their gradients beside the dense
/// gradient. The mathematics is that of one process on the whole batch.
class ShardedTables final : public TableStore {
 public:
  /// `held` is from ProcessGroup::held_part, and `capacity` is that of one worker's batch.
  ShardedTables(const Network& held, Weights weights, const BatchCapacity& capacity,
                const WorkspaceOptions& options, const OptimizerSettings& settings);

  Workspace& space() override { return training_.borrower.space(); }
  Optimizer& optimizer() override { return owner_.optimizer(); }
  void fetch(const StepControls& controls) override;
  void learn() override;
  /// Every rank gets every output, so all reach the same metrics and stop together.
  void forward(const Weights& weights, const Dataset& rows, TakeOutputs take) override;

 private:
  /// This rank's two sides in the batches of one capacity.
  struct Exchange {
    Exchange(ProcessGroup& group, const Network& whole, const BatchCapacity& capacity,
             const WorkspaceOptions& options);

    RowBorrower borrower;
    std::vector<RowMessage> requests;  ///< From each worker; none unless this rank owns rows.
  };

  void borrow_rows(Exchange& exchange, const Weights& weights);
  void backward();
  void hand_over_dense(u64 first);
  void return_gradients();
  void update();

  ProcessGroup& group_;
  Link& link_;
  const Roles& roles_;
  const Network& whole_;
  Weights weights_;
  float clip_norm_;
  RowOwner owner_;
  Exchange training_;
  std::optional<Exchange> predicting_;
  StepControls controls_;

  /// By layer: where the dense gradient is final from, once the backward pass has been through it.
  std::vector<u64> final_from_;
  u64 handed_from_ = 0;
  std::vector<float> dense_gradient_;
  std::vector<std::vector<float>> workers_gradients_;  ///< On the first server.
};

}  // namespace weft
