#pragma once

#include "weft/models/inference/forward_passes.h"

namespace weft {

/// Tables that lie whole on the device that computes.
class ResidentTables final : public TableStore {
 public:
  /// A fused step also moves `average`, which may be absent, by its controls' share towards the
  /// weights that it starts from.
  ResidentTables(Device& device, const Network& tower, const Weights& weights,
                 const Weights& average, BatchCapacity capacity, WorkspaceOptions options,
                 const OptimizerSettings& settings)
      : space_(device, tower, weights, std::move(capacity), std::move(options)),
        optimizer_(device, tower, weights, settings) {
    if (space_.options().fused) optimizer_.average_into(average);
  }

  Workspace& space() override { return space_; }
  Optimizer& optimizer() override { return optimizer_; }

  void learn() override {
    space_.backward();
    optimizer_.update(space_);
  }

  void forward(const Weights& weights, const Dataset& rows, TakeOutputs take) override {
    passes_.run(space_.device(), space_.network(), weights, rows, take);
  }

 private:
  Workspace space_;
  Optimizer optimizer_;
  RepeatedPasses passes_;
};

}  // namespace weft
