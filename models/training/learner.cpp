#include "weft/models/learner.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "weft/models/training/id_dropout.h"
#include "weft/models/training/step.h"
#include "weft/runtime/profiler.h"
#include "weft/support/fail.h"

namespace weft {

float loss_scale_for(Precision precision, u64 batch_size) {
  return precision == Precision::fp16 ? static_cast<float>(16 * std::bit_ceil(batch_size)) : 1;
}

float mean_sample_weight(const Dataset& data) {
  if (data.weights.empty()) return 1;
  const double total = std::accumulate(data.weights.begin(), data.weights.end(), 0.0);
  require(total > 0, "every training row has a weight of zero");
  return static_cast<float>(total / static_cast<double>(data.rows));
}

Learner::Learner(Device& device, const Network& network, const Weights& weights, Dataset data,
                 const LearnerSettings& settings)
    : device_(&device),
      data_(std::move(data)),
      loss_(settings.loss),
      loss_scale_(
          loss_scale_for(device.options().precision, std::min(settings.batch_size, data_.rows))),
      mean_weight_(mean_sample_weight(data_)),
      space_(device, network, weights, BatchCapacity::of(data_, settings.batch_size),
             {.training = true, .seed = settings.seed, .first_layer = settings.first_layer}),
      optimizer_(device, network, weights, settings.optimizer),
      history_(zeros(device, kMostPendingSteps,
                     ceil_div(space_.batch().capacity().samples, kLossBlock))),
      host_history_(history_.size()) {
  require(data_.rows > 0 && !data_.targets.empty(), "training needs rows with targets");
  if (settings.id_dropout > 0) {
    id_dropout_ = std::make_unique<IdDropout>(network.input().ids, data_, settings.id_dropout,
                                              ~settings.seed);
  }
  pending_.reserve(kMostPendingSteps);
  losses_.reserve(kMostPendingSteps);
}

Learner::~Learner() = default;

void Learner::queue_step() {
  const Batch& batch = space_.batch();
  loss(*device_, loss_, space_.forward(), batch.targets(), batch.weights(), batch.loss_control(),
       space_.gradient(space_.network().output()), history_);
  space_.backward();
  optimizer_.update(space_);
}

void Learner::step(u64 step, std::span<const u64> rows, float rate_factor) {
  require(pending_.size() < kMostPendingSteps, "learner: take the losses at least every {} steps",
          kMostPendingSteps);
  Batch& batch = space_.batch();
  batch.gather(data_, rows);
  if (id_dropout_) {
    profiled(*device_, {.name = "id dropout", .activity = Activity::input},
             [&] { id_dropout_->apply(batch.ids(), rows.size(), step, 0, device_->threads()); });
  }
  // A short batch divides by the full size too, or its few rows would count for many.
  const auto batch_size = static_cast<float>(batch.capacity().samples);
  StepControls controls{
      .loss = {loss_scale_ / (batch_size * mean_weight_), static_cast<u32>(pending_.size())},
      .dropout = {.step = static_cast<u32>(step)}};
  optimizer_.prepare(controls, step, rate_factor, 1 / loss_scale_);
  batch.commit(controls, /*grouped=*/true);
  pending_.push_back({rows.size(), batch.total_weight()});
  if (device_->profiler() != nullptr) return queue_step();

  const u64 variant = space_.variant();
  auto recording =
      std::ranges::find_if(recordings_, [&](const auto& entry) { return entry.first == variant; });
  if (recording == recordings_.end()) {
    recording = recordings_.emplace(recording, variant, device_->record([this] { queue_step(); }));
  }
  recording->second();
}

std::span<const StepLoss> Learner::take_losses() {
  download(*device_, history_.slice_rows(0, pending_.size()), host_history_.data());
  losses_.clear();
  const float* blocks = host_history_.data();
  for (const Pending& step : pending_) {
    losses_.push_back(
        {std::accumulate(blocks, blocks + ceil_div(step.samples, kLossBlock), 0.0), step.weight});
    blocks += history_.columns();
  }
  pending_.clear();
  return losses_;
}

}  // namespace weft
