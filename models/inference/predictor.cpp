#include "weft/models/predictor.h"

#include <algorithm>

#include "weft/models/inference/forward_passes.h"
#include "weft/support/fail.h"

namespace weft {

Predictor::Predictor(Device& device, const Network& network, Weights weights, Task task)
    : device_(&device), network_(&network), weights_(std::move(weights)), task_(task) {
  require(!TargetObjective::of(network, task).is_plain() ||
              (task == Task::multiclass) == (network.output().width > 1),
          "predictor: a network with {} outputs does not fit the task", network.output().width);
}

Predictor::~Predictor() = default;

u64 Predictor::width() const { return TargetObjective::of(*network_, task_).prediction_width(); }

void Predictor::reserve(const Dataset& data) {
  BatchCapacity needed = ForwardPasses::capacity_for(*device_, *network_, data);
  if (passes_) {
    const BatchCapacity& held = passes_->capacity();
    if (held.holds(needed)) return;
    needed.samples = std::max(needed.samples, held.samples);
    for (std::size_t i = 0; i < std::min(needed.bag_ids.size(), held.bag_ids.size()); ++i) {
      needed.bag_ids[i] = std::max(needed.bag_ids[i], held.bag_ids[i]);
    }
    passes_.reset();
  }
  passes_ = std::make_shared<ForwardPasses>(*device_, *network_, weights_, std::move(needed));
}

void Predictor::add_predictions(const Dataset& data, double share, std::span<double> predictions) {
  const u64 needed = data.rows * width();
  require(predictions.size() == needed, "predictor: {} rows need room for {} predictions, not {}",
          data.rows, needed, predictions.size());
  if (data.rows == 0) return;
  reserve(data);
  const TargetObjective objective = TargetObjective::of(*network_, task_);
  passes_->run(data, 0, data.rows, [&](u64 row, std::span<const float> outputs) {
    weft::add_predictions(objective, outputs, share, device_->threads(),
                          predictions.data() + row * objective.prediction_width());
  });
}

std::vector<double> Predictor::predict(const Dataset& data) {
  std::vector<double> predictions(data.rows * width());
  add_predictions(data, 1, predictions);
  return predictions;
}

Metrics Predictor::evaluate(const Dataset& data, double target_scale) {
  if (data.rows == 0) return {};
  reserve(data);
  return score_outputs(TargetObjective::of(*network_, task_, target_scale), data,
                       device_->threads(),
                       [&](TakeOutputs take) { passes_->run(data, 0, data.rows, take); });
}

}  // namespace weft
