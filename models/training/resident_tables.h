#pragma once

#include <optional>
#include <vector>

#include "weft/models/inference/forward_passes.h"
#include "weft/ops/step/fused_queue.h"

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
        optimizer_(device, tower, weights, settings),
        live_(weights.buffers()) {
    if (space_.options().fused) averaged_ = average.buffers();
  }

  Workspace& space() override { return space_; }
  Optimizer& optimizer() override { return optimizer_; }

  void learn() override {
    space_.backward();
    for (std::size_t i = 0; i < averaged_.size(); ++i) {
      static_cast<FusedQueue&>(space_.ops())
          .average(live_[i], averaged_[i], space_.batch().average_share(),
                   space_.batch().dropout_control());
    }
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
  std::vector<Tensor> live_;
  std::vector<Tensor> averaged_;
  std::optional<ForwardPasses> passes_;
};

}  // namespace weft
