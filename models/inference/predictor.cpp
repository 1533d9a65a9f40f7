#include "weft/models/predictor.h"

#include <algorithm>
#include <numeric>

#include "weft/models/layers/objective.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

/// Large enough to keep a device busy, and small enough to add little to the peak of memory.
u64 prediction_batch_rows(const Device& device, const Network& network) {
  const u64 budget = (device.info().is_gpu ? u64{256} : u64{8}) << 20;
  u64 rows = 16384;
  while (rows > 32 && Workspace::estimate_bytes(network, {rows, {}}, false) > budget) rows /= 2;
  return rows;
}

}  // namespace

u64 prediction_width(Task task, const Network& network) {
  return Objective(task).prediction_width(network.output().width);
}

Predictor::Predictor(Device& device, const Network& network, Weights weights, Task task)
    : device_(&device), network_(&network), weights_(std::move(weights)), task_(task) {
  require((task == Task::multiclass) == (network.output().width > 1),
          "predictor: a network with {} outputs does not fit the task", network.output().width);
}

Predictor::~Predictor() = default;

void Predictor::reserve(const Dataset& data) {
  const u64 most = data.rows <= 32 ? data.rows : prediction_batch_rows(*device_, *network_);
  BatchCapacity needed = BatchCapacity::of(data, most);
  if (space_) {
    const BatchCapacity& held = space_->batch().capacity();
    if (held.holds(needed)) return;
    needed.samples = std::max(needed.samples, held.samples);
    for (std::size_t i = 0; i < std::min(needed.bag_ids.size(), held.bag_ids.size()); ++i) {
      needed.bag_ids[i] = std::max(needed.bag_ids[i], held.bag_ids[i]);
    }
    space_.reset();
  }
  rows_.resize(needed.samples);
  outputs_.resize(needed.samples * network_->output().width);
  space_ = std::make_unique<Workspace>(*device_, *network_, weights_, std::move(needed));
}

void Predictor::run_batch(const Dataset& data, u64 first, u64 count, double share,
                          double* predictions) {
  // Fewer rows repeat too few ids to pay for grouping them.
  constexpr u64 kRowsWorthGrouping = 32;
  const auto is_projected = [](const Network::TableSetInfo& set) {
    return set.use && set.use->projected_width > 0;
  };
  const auto rows = std::span(rows_).first(count);
  std::iota(rows.begin(), rows.end(), first);
  space_->batch().gather(data, rows);
  space_->batch().commit(
      {}, count >= kRowsWorthGrouping && std::ranges::any_of(network_->table_sets(), is_projected));
  download(*device_, space_->forward(), outputs_.data());

  constexpr u64 kRowsInTask = 256;
  const u64 outputs = network_->output().width;
  const u64 columns = width();
  const Objective objective = Objective::of(*network_, task_);
  device_->threads().run_ranges(count, kRowsInTask, [&](u64 begin, u64 end) {
    for (u64 row = begin; row < end; ++row)
      objective.add_prediction({&outputs_[row * outputs], outputs}, share,
                               predictions + row * columns);
  });
}

void Predictor::add_predictions(const Dataset& data, double share, std::span<double> predictions) {
  require(predictions.size() == data.rows * width(),
          "predictor: {} rows need room for {} predictions, not {}", data.rows, data.rows * width(),
          predictions.size());
  if (data.rows == 0) return;
  reserve(data);
  for (u64 first = 0; first < data.rows; first += rows_.size()) {
    run_batch(data, first, std::min<u64>(rows_.size(), data.rows - first), share,
              &predictions[first * width()]);
  }
}

std::vector<double> Predictor::predict(const Dataset& data) {
  std::vector<double> predictions(data.rows * width());
  add_predictions(data, 1, predictions);
  return predictions;
}

Metrics Predictor::evaluate(const Dataset& data, double target_scale) {
  require(data.targets.size() == data.rows, "evaluation needs rows with targets");
  MetricsAccumulator metrics(task_, target_scale);
  if (data.rows > 0) reserve(data);
  std::vector<double> predictions;
  for (u64 first = 0; first < data.rows; first += rows_.size()) {
    const Dataset labels = labels_of(data, first, std::min<u64>(rows_.size(), data.rows - first));
    predictions.assign(labels.rows * width(), 0);
    run_batch(data, first, labels.rows, 1, predictions.data());
    metrics.add(predictions, labels);
  }
  return metrics.finish();
}

}  // namespace weft
