#include "weft/models/training/local_step.h"

#include <numeric>

#include "weft/ops/step/fused_queue.h"
#include "weft/support/fail.h"

namespace weft {

namespace {

WorkspaceOptions training_options(Device& device, const Dataset& train,
                                  const LearnerSettings& settings, bool fused) {
  WorkspaceOptions options{.training = true,
                           .seed = settings.seed,
                           .first_layer = settings.first_layer,
                           .needs_row_gradients = settings.optimizer.clip_norm > 0};
  if (device.host() != nullptr) return options;
  options.fused = fused;
  options.commit_typical = [&](Batch& batch) {
    commit_typical_batch(device, batch, train, {.seed = settings.seed});
  };
  return options;
}

}  // namespace

LocalStep::LocalStep(Device& device, const Network& network, const Weights& weights,
                     const Dataset& train, const LearnerSettings& settings, bool fused)
    : device_(device),
      step_(network, train, settings, device.options().precision),
      batch_settings_{.id_dropout = settings.id_dropout, .seed = settings.seed},
      space_(device, network, weights, BatchCapacity::of(train, settings.batch_size),
             training_options(device, train, settings, fused)),
      optimizer_(device, network, weights, settings.optimizer),
      history_(
          zeros(device, Learner::kMostPendingSteps, loss_sums(space_.batch().capacity().samples))),
      host_history_(history_.size()),
      total_weights_(history_.rows()) {
  pending_samples_.reserve(history_.rows());
  losses_.reserve(history_.rows());
}

u64 LocalStep::loss_sums(u64 samples) {
  return space_.ops().loss_sums(samples, space_.network().output().width);
}

bool LocalStep::take_on_average(const Weights& weights, const Weights& average) {
  if (!space_.options().fused) return false;
  live_ = weights.buffers();
  averaged_ = average.buffers();
  return true;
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
  for (std::size_t i = 0; i < averaged_.size(); ++i) {
    static_cast<FusedQueue&>(space_.ops())
        .average(live_[i], averaged_[i], space_.batch().average_share(),
                 space_.batch().dropout_control());
  }
  optimizer_.update(space_);
}

std::span<const StepLoss> LocalStep::take_losses(BatchSource& source) {
  source.flush();
  download(device_, history_.slice_rows(0, pending_steps()), host_history_.data());
  optimizer_.check_range(device_);
  source.read_total_weights(std::span(total_weights_).first(pending_steps()));
  losses_.clear();
  for (const u64 samples : pending_samples_) {
    const float* const sums = &host_history_[losses_.size() * history_.columns()];
    losses_.push_back(
        {std::accumulate(sums, sums + loss_sums(samples), 0.0), total_weights_[losses_.size()]});
  }
  pending_samples_.clear();
  return losses_;
}

}  // namespace weft
