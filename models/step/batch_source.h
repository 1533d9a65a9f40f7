#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "weft/models/batch.h"

namespace weft {

struct SampleRange {
  u64 first = 0;
  u64 count = 0;
};

/// The part of each batch that one of several workers computes.
struct BatchShare {
  u32 worker = 0;  ///< Past the last for a process that computes nothing.
  u32 workers = 1;

  SampleRange of(u64 samples) const {
    if (worker >= workers) return {};
    const u64 first = samples * worker / workers;
    return {first, samples * (worker + 1) / workers - first};
  }
};

/// Batches whose ids are grouped, and that no work has been queued on yet.
struct PlannedSteps {
  Tensor plans;     ///< For each step, a row with the words of its IdBatch.
  u64 samples = 0;  ///< In each. With none, the plans hold nothing.
  /// Present if the work may be recorded. The work on a step is then the same whenever this is, and
  /// this is the same on all workers.
  std::optional<u64> key;
  std::function<void(u64 step)> work;
};

/// Tables that are not whole on the device, and must learn from the plans which rows to bring.
class PlanReader {
 public:
  virtual ~PlanReader() = default;

  /// How many steps to plan at once, where the source could plan `most`. It is asked once.
  virtual u64 steps_at_once(u64 most) { return most; }
  /// Brings each step's rows, renumbers its plan to match, and queues its work.
  virtual void run(const PlannedSteps& steps) = 0;
};

/// How rows become batches.
struct BatchSettings {
  bool shuffled = true;  ///< Whether each epoch has an order of its own, or that of the data.
  /// Rows stay together in sequences of so many. At 0 these differ, and only listed rows will do.
  u64 sequence_length = 1;
  bool grouped = true;  ///< Whether the ids are grouped by table row, as training needs.
  float id_dropout = 0;
  u64 seed = 0;
  u64 most_at_once = 64;  ///< The batches that a device plans together, and that share a graph.
  /// If present, the u32 rows of the batches, which may repeat. See BatchSource::queue_listed().
  Tensor listed_rows;
  /// A listed batch starts with so many rows that belong to its place. The list starts with them.
  u32 drawn_rows = 0;
  bool on_host = false;  ///< Whether the host plans the batches on any device.
  BatchShare share;
  PlanReader* reader = nullptr;  ///< If set, it queues the work, and records any graphs.
};

/// One batch: `count` rows from place `first` in the order of an epoch.
struct BatchRequest {
  u64 step = 0;
  u64 epoch = 0;
  u64 first = 0;
  u64 count = 0;
  StepControls controls;
  std::span<const u64> rows;  ///< If not empty, they take the place of the order. Needs `on_host`.
  u64 place = 0;              ///< Of a listed batch.
};

/// This worker's part of a batch in an epoch's order. Throws if that would cut a sequence.
SampleRange own_samples(const BatchSettings& settings, const BatchRequest& request);

/// Fills a Batch with the rows that are asked for, and queues the work that it was given on each.
class BatchSource {
 public:
  /// Off the host, it must queue the same launches for every batch of one size.
  using Work = std::function<void()>;

  virtual ~BatchSource() = default;

  /// May hold the batch back, to send it with later ones. Returns the samples that it has here.
  virtual u64 add(const BatchRequest& request) = 0;
  /// With listed rows, add() holds each batch for one of so many places, and flush() plans them.
  virtual u64 places() const { return 1; }
  /// Then this makes the batch the one at a place, and queues the work. Its caller may record that.
  virtual void queue_listed(u64 /*place*/) {}
  /// Queues what was held back.
  virtual void flush() {}
  /// After flush(): the sum of the sample weights of the latest batch with each history row.
  virtual void read_total_weights(std::span<double> totals) = 0;
};

/// The host's planner for the CPU's tuned kernels, and the device's for any other. The device and
/// the batch must outlive it.
std::unique_ptr<BatchSource> make_batch_source(Device& device, Batch& batch, const Dataset& data,
                                               const BatchSettings& settings,
                                               BatchSource::Work work);

/// Plans a run's first batch on the host. The host never sees the batches that a device plans, so
/// this one stands for them wherever a form is chosen or a cost is counted.
void commit_typical_batch(Device& device, Batch& batch, const Dataset& data,
                          const BatchSettings& settings);

}  // namespace weft
