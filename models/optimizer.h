#pragma once

#include <memory>
#include <vector>

#include "weft/models/workspace.h"

namespace weft {

struct TableUpdate;

struct OptimizerGroup {
  UpdateRule rule;
  float learning_rate = 0.01F;
};

struct OptimizerSettings {
  OptimizerGroup dense;
  OptimizerGroup tables;
  float clip_norm = 0;  ///< The largest norm of the whole gradient, or 0 for no limit.
};

/// Turns a workspace's gradients into new weights, and keeps the state that takes.
class WEFT_API Optimizer {
 public:
  Optimizer(Device& device, const Network& network, Weights weights, OptimizerSettings settings);

  /// One for `cache`, which has the same dense weights and holds some rows of each table. It shares
  /// the dense state, and has room on `device` for that of those rows.
  Optimizer for_cache(Device& device, Weights cache) const;
  /// Has a fused update first move `average` towards the weights, by its controls' share.
  void average_into(const Weights& average);
  bool averages() const { return !averaged_.empty(); }

  static u64 state_bytes(const Network& network, const OptimizerSettings& settings);

  /// Fills in the update controls of the step that follows `steps_done` others.
  void prepare(StepControls& controls, u64 steps_done, float rate_factor,
               float gradient_scale) const;
  /// After Workspace::backward.
  void update(Workspace& space);

  /// With fp16 tables, waits for the device, and throws if an update has left a table's range.
  void check_range(Device& device);

  std::vector<NamedMatrix> state() const;
  const std::vector<TableState>& table_states() const { return table_states_; }

 private:
  void make_table_states(Device& device);
  void clip(Workspace& space);

  const Network* network_;
  Weights weights_;
  OptimizerSettings settings_;
  Tensor dense_first_;
  Tensor dense_second_;
  std::vector<TableState> table_states_;
  std::vector<std::pair<Tensor, Tensor>> averaged_;  ///< Each buffer, and its average.
  Tensor norm_partials_;
  Tensor overflows_;  ///< A row of TableState::overflows for each set.
  std::vector<u32> host_overflows_;
  std::shared_ptr<TableUpdate[]> table_updates_;
};

}  // namespace weft
