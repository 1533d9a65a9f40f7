#pragma once

#include <optional>

#include "weft/models/inference/scorer.h"
#include "weft/models/step/batch_source.h"
#include "weft/models/step/recordings.h"
#include "weft/models/step/table_cache.h"
#include "weft/models/step/table_store.h"

namespace weft {

/// Runs rows through a network in batches. A device with a queue collects the outputs of many
/// batches, so that the host waits once for all of them. The device and the network must outlive
/// it.
class ForwardPasses {
 public:
  /// Enough for the batches that `data` is best run in.
  static BatchCapacity capacity_for(const Device& device, const Network& network,
                                    const Dataset& data);

  ForwardPasses(Device& device, const Network& network, const Weights& weights,
                BatchCapacity capacity);

  const BatchCapacity& capacity() { return space_.batch().capacity(); }
  /// Leaves `data` on a device with a queue, if it fits. Every later call must be on that data.
  void keep_on_device(Dataset data);

  void run(const Dataset& data, u64 first, u64 count, TakeOutputs take);

 private:
  void queue_forward();
  Tensor queue_batch(const Dataset& data, u64 first, u64 count);
  Tensor queue_batches(const Dataset& data, u64 first, u64 count);

  Device& device_;
  u64 width_;
  std::optional<Network>
      borrowing_;  ///< If the tables are on the host, and each batch gets its rows.
  Weights weights_;
  Workspace space_;
  std::optional<TableCache> cache_;
  Recordings recordings_;
  std::unique_ptr<BatchSource> resident_;
  u64 rows_in_wait_;  ///< The most rows whose outputs come back together.
  Tensor collected_;
  std::vector<u64> rows_;
  std::vector<float> outputs_;
};

/// Passes over the same rows with the same weights, as validation makes them.
class RepeatedPasses {
 public:
  void run(Device& device, const Network& network, const Weights& weights, const Dataset& rows,
           TakeOutputs take) {
    if (!passes_) {
      passes_.emplace(device, network, weights, ForwardPasses::capacity_for(device, network, rows));
      passes_->keep_on_device(rows);
    }
    passes_->run(rows, 0, rows.rows, take);
  }

 private:
  std::optional<ForwardPasses> passes_;
};

/// Adds `share` times the predictions that a network's outputs stand for.
void add_predictions(const TargetObjective& objective, std::span<const float> outputs, double share,
                     Threads& threads, double* predictions);
/// The metrics of the outputs that `run` hands over for the rows of `data`.
Metrics score_outputs(const TargetObjective& objective, const Dataset& data, Threads& threads,
                      FunctionRef<void(TakeOutputs)> run);

}  // namespace weft
