#include "weft/models/training/step.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "weft/support/fail.h"

namespace weft {
namespace {

/// FP16 products lose gradients below 6e-5. This brings one sample's gradient at the output to
/// about 16, which leaves three orders of magnitude above it and five below.
float loss_scale_for(Precision precision, u64 batch_size) {
  return precision == Precision::fp16 ? static_cast<float>(16 * std::bit_ceil(batch_size)) : 1;
}

/// Dividing by it makes training the same whatever unit the sample weights are in.
float mean_sample_weight(const Dataset& data) {
  if (data.weights.empty()) return 1;
  const double total = std::accumulate(data.weights.begin(), data.weights.end(), 0.0);
  require(total > 0, "every training row has a weight of zero");
  return static_cast<float>(total / static_cast<double>(data.rows));
}

}  // namespace

Step::Step(const Network& network, const Dataset& train, const LearnerSettings& settings,
           Precision precision)
    : objective_(TargetObjective::of(network, task_for(settings.loss))),
      batch_size_(static_cast<float>(
          std::clamp<u64>(train.rows, 1, std::max<u64>(settings.batch_size, 1)))),
      loss_scale_(loss_scale_for(precision, std::min(settings.batch_size, train.rows))),
      mean_weight_(mean_sample_weight(train)) {
  require(train.rows > 0 && !train.targets.empty(), "training needs rows with targets");
}

StepControls Step::controls(u64 step, u64 first_sample, u64 history_row) const {
  // A short batch divides by the full size too, or its few rows would count for many.
  return {.loss = {loss_scale_ / (batch_size_ * mean_weight_), static_cast<u32>(history_row)},
          .dropout = {static_cast<u32>(step), static_cast<u32>(first_sample)}};
}

void Step::queue_gradients(Workspace& space, const Tensor& history,
                           FunctionRef<void(const Layer&)> finished) const {
  space.forward();
  objective_.queue_loss(std::array{&space}, history);
  space.backward(finished);
}

}  // namespace weft
