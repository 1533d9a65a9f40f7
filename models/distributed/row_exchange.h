#pragma once

#include <optional>

#include "weft/models/distributed/process_group.h"
#include "weft/models/step/recordings.h"
#include "weft/ops/routing/row_merger.h"
#include "weft/ops/routing/row_mover.h"
#include "weft/ops/routing/row_router.h"

namespace weft {

/// One rank's two sides in the batches of one capacity. As a worker it computes on tables that hold
/// only the batch's distinct rows, and as an owner it lends the rows that workers ask for.
///
/// Ids do not depend on weights, so the lists of rows for many steps are exchanged at once. Their
/// messages must have fixed sizes to be recorded. All have room for the largest so far.
class RowExchange final : public PlanReader {
 public:
  /// `held` is one tower of ProcessGroup::held_part, and `capacity` that of one worker's batch.
  RowExchange(const Network& held, const Weights& weights, const BatchCapacity& capacity,
              const WorkspaceOptions& options);

  Workspace& space() { return space_; }
  const RowLayout& layout() const { return layout_; }
  /// Keeps an owner's merger ready for the steps to come.
  void prepare(RowMerger& merger) { merger_ = &merger; }

  u64 steps_at_once(u64 most) override;
  void run(const PlannedSteps& steps) override;

  /// Of those in run(), the one that is being queued.
  u64 step() const { return step_; }
  /// After Workspace::backward, starts sending the rows' gradients to their owners.
  void return_gradients();
  /// A message from each worker.
  const Tensor& returned() const { return lent_; }

 private:
  void make_room(const ListSizes& needed);
  void route(const PlannedSteps& steps);
  void fetch(u64 samples);

  ProcessGroup& group_;
  Link& link_;
  const Roles& roles_;
  Device& device_;
  Tensor held_dense_;
  Network network_;
  Weights weights_;
  Workspace space_;
  RowLayout layout_;
  std::optional<RowRouter> router_;
  std::optional<RowMover> lender_;
  std::optional<RowMover> borrower_;
  std::optional<RowMover> returner_;
  RowMerger* merger_ = nullptr;

  u64 most_steps_ = 1;
  u64 step_ = 0;
  ListSizes room_;
  // As a worker, for each owner.
  PlannedLists requests_;
  PlannedLists slots_;
  Tensor borrowed_;
  // As an owner, for each worker.
  PlannedLists requested_;
  Tensor lent_;
  std::optional<Recordings> recordings_;
};

}  // namespace weft
