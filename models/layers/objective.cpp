#include "weft/models/layers/objective.h"

#include <algorithm>
#include <cmath>

#include "weft/models/learner.h"
#include "weft/ops/step/op_queue.h"

namespace weft {

Objective Objective::of(const Network& network, Task task) {
  const Objective* const own = network.objective();
  return own != nullptr && own->task_ == task ? *own : Objective(task);
}

void Objective::queue_loss(Workspace& space, const Tensor& outputs, const Tensor& history) const {
  const Batch& batch = space.batch();
  space.ops().loss(loss_for(task_), outputs, batch.targets(), batch.weights(), batch.loss_control(),
                   space.gradient(space.network().output()), history);
}

double Objective::loss_in_target_units(double mean) const {
  return task_ == Task::regression ? mean * target_scale_ * target_scale_ : mean;
}

void Objective::add_prediction(std::span<const float> outputs, double share,
                               double* predictions) const {
  if (task_ == Task::regression) {
    *predictions += share * outputs[0];
  } else if (task_ == Task::binary) {
    const double odds = std::exp(-std::abs(double{outputs[0]}));
    const bool positive = outputs[0] > 0;
    predictions[positive ? 1 : 0] += share / (1 + odds);
    predictions[positive ? 0 : 1] += share * odds / (1 + odds);
  } else {
    const double largest = std::ranges::max(outputs);
    double total = 0;
    for (const float logit : outputs) total += std::exp(logit - largest);
    for (const float logit : outputs) *predictions++ += share * std::exp(logit - largest) / total;
  }
}

void Objective::to_target_units(std::span<double> predictions) const {
  if (task_ != Task::regression) return;
  for (double& value : predictions) value = value * target_scale_ + target_mean_;
}

Dataset labels_of(const Dataset& data, u64 first, u64 count) {
  Dataset labels{.rows = count, .targets = data.targets.subspan(first, count)};
  if (!data.weights.empty()) labels.weights = data.weights.subspan(first, count);
  return labels;
}

}  // namespace weft
