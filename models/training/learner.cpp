#include "weft/models/learner.h"

#include "weft/models/training/host_batches.h"
#include "weft/models/training/local_step.h"

namespace weft {

Learner::Learner(Device& device, const Network& network, const Weights& weights, Dataset data,
                 const LearnerSettings& settings)
    : step_(std::make_unique<LocalStep>(device, network, weights, data, settings)),
      batches_(std::make_unique<HostBatches>(device, step_->space().batch(), std::move(data),
                                             step_->batch_settings(), [this] { queue_step(); })) {}

Learner::~Learner() = default;

void Learner::queue_step() { step_->queue(); }

void Learner::step(u64 step, std::span<const u64> rows, float rate_factor) {
  batches_->add(step, rows, step_->controls(step, rate_factor));
  step_->count(rows.size());
}

u64 Learner::pending_steps() const { return step_->pending_steps(); }

std::span<const StepLoss> Learner::take_losses() { return step_->take_losses(*batches_); }

const Optimizer& Learner::optimizer() const { return step_->optimizer(); }

}  // namespace weft
