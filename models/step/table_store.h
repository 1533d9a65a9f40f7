#pragma once

#include <span>
#include <vector>

#include "weft/models/optimizer.h"
#include "weft/models/step/batch_source.h"

namespace weft {

/// Takes a tower's outputs for the rows from `first` on.
using TakeOutputs = FunctionRef<void(u64 first, std::span<const float> outputs)>;

/// Where one tower's tables live, and how a step gets their rows and updates them.
class TableStore {
 public:
  virtual ~TableStore() = default;

  /// Where a step is computed. Its batch has no samples if this process computes none.
  virtual Workspace& space() = 0;
  virtual Optimizer& optimizer() = 0;

  /// Null where the device has the whole tables.
  virtual PlanReader* reader() { return nullptr; }
  /// Hears of each step before its batch is asked for.
  virtual void expect(const StepControls& /*controls*/) {}
  /// Waits until the weights and state that it was given show all steps that have been queued.
  virtual void write_back() {}
  /// Queues the backward pass from the output's gradient, and the update.
  virtual void learn() = 0;

  /// Runs `rows` through the tower, in order. Every call has the same weights and rows.
  virtual void forward(const Weights& weights, const Dataset& rows, TakeOutputs take) = 0;
};

}  // namespace weft
