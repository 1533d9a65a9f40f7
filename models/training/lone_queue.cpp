#include "weft/models/training/lone_queue.h"

#include <algorithm>
#include <bit>

#include "weft/models/inference/forward_passes.h"
#include "weft/models/training/local_step.h"

namespace weft {
namespace {

/// The steps that may be queued before the host waits. Ctrl-C and progress wait as long, so they
/// are a fraction of a second's work at a pace that any device keeps. Going by shapes and not by
/// the clock makes a run queue the same launches every time.
u64 steps_in_flight(Device& device, const Network& network, u64 samples) {
  if (device.host() != nullptr) return Learner::kMostPendingSteps;
  constexpr u64 kFlopsForUnit = 10'000'000'000;
  constexpr u64 kFlopsForValue = 400;
  u64 flops = 6 * network.dense_elements();
  for (const Network::ValueInfo& value : network.values()) flops += kFlopsForValue * value.width;
  const u64 steps = kFlopsForUnit * device.info().compute_units / (flops * samples);
  return std::clamp<u64>(std::bit_floor(steps), 4, Learner::kMostPendingSteps);
}

class LoneQueue final : public StepQueue {
 public:
  LoneQueue(Device& device, const Network& network, const Weights& weights, const Weights& average,
            const Dataset& train, const LearnerSettings& settings, const StepForms& forms)
      : device_(device),
        network_(network),
        weights_(weights),
        average_(average),
        task_(task_for(settings.loss)),
        step_(device, network, weights, train, settings, forms.fused),
        steps_average_(step_.take_on_average(weights, average)),
        most_pending_(steps_in_flight(device, network, step_.space().batch().capacity().samples)) {
    BatchSettings batches = step_.batch_settings();
    batches.most_at_once = std::min(forms.most_in_graph, most_pending_);
    batches_ =
        make_batch_source(device, step_.space().batch(), train, batches, [this] { step_.queue(); });
  }

  void step(const BatchRequest& request, float rate_factor) override {
    BatchRequest complete = request;
    complete.controls = step_.controls(request.step, rate_factor);
    complete.controls.average_share = std::exchange(owed_share_, 0);
    batches_->add(complete);
    step_.count(request.count);
  }

  void update_average(float share, u64 steps) override {
    owed_at_ = steps;
    owed_share_ = share;
    if (!steps_average_) settle();
  }

  u64 pending_steps() const override { return step_.pending_steps(); }
  u64 most_pending_steps() const override { return most_pending_; }

  std::span<const StepLoss> take_losses() override {
    settle();
    return step_.take_losses(*batches_);
  }

  std::vector<NamedMatrix> optimizer_state() const override { return step_.optimizer().state(); }

  Metrics evaluate(const Weights& weights, const Dataset& data, double target_scale) override {
    if (!validation_) {
      validation_.emplace(device_, network_, weights,
                          ForwardPasses::capacity_for(device_, network_, data));
      validation_->keep_on_device(data);
    }
    return validation_->score(data, TargetObjective::of(network_, task_, target_scale));
  }

 private:
  void settle() {
    batches_->flush();
    if (owed_share_ > 0)
      move_average(device_, weights_, average_, std::exchange(owed_share_, 0), owed_at_);
  }

  Device& device_;
  const Network& network_;
  Weights weights_;
  Weights average_;
  Task task_;
  LocalStep step_;
  bool steps_average_;
  float owed_share_ = 0;  ///< Of an average that the next step will take on its way.
  u64 owed_at_ = 0;       ///< That step.
  u64 most_pending_;
  std::unique_ptr<BatchSource> batches_;
  std::optional<ForwardPasses> validation_;
};

}  // namespace

std::unique_ptr<StepQueue> make_lone_queue(Device& device, const Network& network,
                                           const Weights& weights, const Weights& average,
                                           const Dataset& train, const LearnerSettings& settings,
                                           const StepForms& forms) {
  return std::make_unique<LoneQueue>(device, network, weights, average, train, settings, forms);
}

}  // namespace weft
