#pragma once

#include <optional>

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
    if (!passes_) {
      passes_.emplace(space_.device(), space_.network(), weights,
                      ForwardPasses::capacity_for(space_.device(), space_.network(), rows));
      passes_->keep_on_device(rows);
    }
    passes_->run(rows, 0, rows.rows, take);
  }

 private:
  Workspace space_;
  Optimizer optimizer_;
  std::optional<ForwardPasses> passes_;
};

}  // namespace weft
