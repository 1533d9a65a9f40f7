#include "weft/models/training/local_step.h"

#include <numeric>

#include "weft/support/fail.h"

namespace weft {

LocalStep::LocalStep(Device& device, const Network& network, const Weights& weights,
                     const Dataset& train, const LearnerSettings& settings)
    : device_(device),
      step_(network, train, settings, device.options().precision),
      batch_settings_{.id_dropout = settings.id_dropout, .seed = settings.seed},
      space_(device, network, weights, BatchCapacity::of(train, settings.batch_size),
             {.training = true, .seed = settings.seed, .first_layer = settings.first_layer}),
      optimizer_(device, network, weights, settings.optimizer),
      history_(zeros(device, Learner::kMostPendingSteps,
                     ceil_div(space_.batch().capacity().samples, kLossBlock))),
      host_history_(history_.size()),
      total_weights_(history_.rows()) {
  pending_samples_.reserve(history_.rows());
  losses_.reserve(history_.rows());
}

StepControls LocalStep::controls(u64 step, float rate_factor) const {
  require(pending_steps() < history_.rows(), "learner: take the losses at least every {} steps",
          history_.rows());
  StepControls controls = step_.controls(step, 0, pending_steps());
  optimizer_.prepare(controls, step, rate_factor, step_.gradient_scale());
  return controls;
}

void LocalStep::queue() {
  step_.queue_gradients(space_, history_);
  optimizer_.update(space_);
}

std::span<const StepLoss> LocalStep::take_losses(BatchSource& source) {
  source.flush();
  download(device_, history_.slice_rows(0, pending_steps()), host_history_.data());
  source.read_total_weights(std::span(total_weights_).first(pending_steps()));
  losses_.clear();
  for (const u64 samples : pending_samples_) {
    const float* const sums = &host_history_[losses_.size() * history_.columns()];
    losses_.push_back({std::accumulate(sums, sums + ceil_div(samples, kLossBlock), 0.0),
                       total_weights_[losses_.size()]});
  }
  pending_samples_.clear();
  return losses_;
}

}  // namespace weft
