#pragma once

#include "weft/models/inference/forward_passes.h"
#include "weft/models/step/table_cache.h"

namespace weft {

/// Tables that lie in host memory with their optimiser's state, while the device holds the rows
/// that are in use. A step runs the kernels of ResidentTables on the same plan, and gives the same
/// bits.
class CachedTables final : public TableStore {
 public:
  /// The cache takes about `cache_bytes`, or what one batch needs if that is more.
  CachedTables(Device& device, const Network& tower, const Weights& weights,
               const BatchCapacity& capacity, WorkspaceOptions options,
               const OptimizerSettings& settings, u64 cache_bytes);

  /// How many rows of each table such a cache holds.
  static std::vector<u64> heights(const Network& tower, const BatchCapacity& capacity,
                                  const OptimizerSettings& settings, u64 cache_bytes);

  Workspace& space() override { return space_; }
  Optimizer& optimizer() override { return whole_optimizer_; }
  PlanReader* reader() override { return &cache_; }
  void write_back() override { cache_.write_back(); }

  void learn() override {
    space_.backward();
    optimizer_.update(space_);
  }

  void forward(const Weights& weights, const Dataset& rows, TakeOutputs take) override {
    write_back();
    passes_.run(space_.device(), tower_, weights, rows, take);
  }

 private:
  const Network& tower_;
  Network network_;
  Weights cached_;
  Workspace space_;
  Optimizer whole_optimizer_;
  Optimizer optimizer_;
  TableCache cache_;
  RepeatedPasses passes_;
};

}  // namespace weft
