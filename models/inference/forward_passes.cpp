#include "weft/models/inference/forward_passes.h"

#include <algorithm>
#include <numeric>

#include "weft/models/layers/positions.h"
#include "weft/models/step/device_rows.h"
#include "weft/ops/step/op_queue.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

/// Large enough to keep a device busy, and small enough to add little to the peak of memory.
u64 prediction_budget(const Device& device) {
  constexpr u64 kOnProcessor = u64{8} << 20;
  if (device.info().backend == "cpu") return kOnProcessor;
  return std::min((device.info().takes_gpu_forms() ? 32 : 1) * kOnProcessor,
                  device.status().free_bytes / 4);
}

/// Grouping ids pays only on the host, where it costs no transfer.
WorkspaceOptions prediction_options(Device& device) {
  if (device.host() != nullptr) return {};
  return {.first_layer = FirstLayer::each_sample, .fused = true};
}

}  // namespace

BatchCapacity ForwardPasses::capacity_for(const Device& device, const Network& network,
                                          const Dataset& data) {
  constexpr u64 kFewestRows = 32;
  if (data.rows <= kFewestRows) return BatchCapacity::of(data, data.rows);
  const u64 budget = prediction_budget(device);
  u64 rows = 16384;
  while (rows > kFewestRows && Workspace::estimate_bytes(network, {rows, {}}, false) > budget)
    rows /= 2;
  return BatchCapacity::of(data, rows);
}

ForwardPasses::ForwardPasses(Device& device, const Network& network, const Weights& weights,
                             BatchCapacity capacity)
    : device_(device),
      width_(network.output().width),
      borrowing_(network.table_host() ? std::optional(network.renumbered(
                                            capacity.distinct_rows(network.input().ids)))
                                      : std::nullopt),
      weights_(borrowing_ ? weights.with_new_tables(device, *borrowing_) : weights),
      space_(device, borrowing_ ? *borrowing_ : network, weights_, std::move(capacity),
             prediction_options(device)),
      recordings_(device),
      rows_in_wait_(space_.batch().capacity().samples),
      rows_(rows_in_wait_) {
  if (borrowing_)
    cache_.emplace(device, space_.batch().ids(), weights.tables, weights_.tables).steps_at_once(1);
  if (device.host() != nullptr || position_number(network)) return;
  const u64 batch_bytes = rows_.size() * width_ * Tensor::kElementBytes;
  rows_in_wait_ *= std::max<u64>(prediction_budget(device) / 4 / batch_bytes, 1);
}

void ForwardPasses::keep_on_device(Dataset data) {
  data.targets = data.weights = {};
  if (device_.host() != nullptr || cache_ || !DeviceRows::fit(device_, data)) return;
  resident_ = make_batch_source(device_, space_.batch(), data,
                                {.shuffled = false, .grouped = false, .most_at_once = 1},
                                [this] { queue_forward(); });
}

void ForwardPasses::queue_forward() {
  space_.forward();
  space_.ops().flush();
}

Tensor ForwardPasses::queue_batch(const Dataset& data, u64 first, u64 count) {
  const Network& network = space_.network();
  if (resident_) {
    resident_->add({.first = first, .count = count});
    return space_.value(network.output());
  }
  // Fewer rows repeat too few ids to pay for grouping them.
  constexpr u64 kRowsWorthGrouping = 32;
  const auto is_projected = [](const Network::TableSetInfo& set) {
    return set.use && set.use->projected_width > 0;
  };
  const auto rows = std::span(rows_).first(count);
  std::iota(rows.begin(), rows.end(), first);
  space_.batch().gather(data, rows);
  space_.batch().commit({}, cache_ || (device_.host() != nullptr && count >= kRowsWorthGrouping &&
                                       std::ranges::any_of(network.table_sets(), is_projected)));
  if (cache_) cache_->run({space_.batch().ids().tensor(), count, {}, [](u64) {}});
  // A server meets batches of every size, and a graph for each would only pile up.
  if (count == rows_.size()) {
    recordings_.run(0, [this] { queue_forward(); });
  } else {
    queue_forward();
  }
  return space_.value(network.output());
}

Tensor ForwardPasses::queue_batches(const Dataset& data, u64 first, u64 count) {
  if (count <= rows_.size()) return queue_batch(data, first, count);
  if (collected_.rows() < count) collected_ = make_tensor(device_, count, width_);
  for (u64 done = 0; done < count; done += rows_.size()) {
    const u64 rows = std::min<u64>(rows_.size(), count - done);
    copy(device_, queue_batch(data, first + done, rows), collected_.slice_rows(done, rows));
  }
  return collected_.slice_rows(0, count);
}

void ForwardPasses::run(const Dataset& data, u64 first, u64 count, TakeOutputs take) {
  const u64 end = first + count;
  const auto queue_from = [&](u64 row) {
    if (row == end) return Tensor();
    const u64 most = std::min(rows_in_wait_, end - row);
    return queue_batches(data, row, whole_sequences(space_.network(), data, row, most));
  };
  for (Tensor queued = queue_from(first); queued;) {
    outputs_.resize(queued.size());
    download(device_, queued, outputs_.data());
    const u64 rows = queued.rows();
    // The device goes on with the next rows while the host takes these.
    queued = queue_from(first + rows);
    for (u64 done = 0; done < rows; done += rows_.size()) {
      take(first + done, std::span(outputs_).subspan(
                             done * width_, std::min<u64>(rows_.size(), rows - done) * width_));
    }
    first += rows;
  }
}

void add_predictions(const TargetObjective& objective, std::span<const float> outputs, double share,
                     Threads& threads, double* predictions) {
  constexpr u64 kRowsInTask = 256;
  const u64 width = objective.outputs();
  const u64 columns = objective.prediction_width();
  threads.run_ranges(outputs.size() / width, kRowsInTask, [&](u64 begin, u64 end) {
    for (u64 row = begin; row < end; ++row)
      objective.add_prediction(outputs.subspan(row * width, width), share,
                               predictions + row * columns);
  });
}

Metrics score_outputs(const TargetObjective& objective, const Dataset& data, Threads& threads,
                      FunctionRef<void(TakeOutputs)> run) {
  Scorer metrics(objective);
  require(!data.targets.empty(), "evaluation needs rows with targets");
  std::vector<double> predictions;
  run([&](u64 first, std::span<const float> outputs) {
    const Dataset labels = labels_of(data, first, outputs.size() / objective.outputs());
    predictions.assign(labels.rows * objective.prediction_width(), 0);
    add_predictions(objective, outputs, 1, threads, predictions.data());
    metrics.add(predictions, labels);
  });
  return metrics.finish();
}

}  // namespace weft
