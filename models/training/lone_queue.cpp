#include "weft/models/training/lone_queue.h"

#include "weft/models/predictor.h"
#include "weft/models/training/host_batches.h"
#include "weft/models/training/local_step.h"

namespace weft {
namespace {

class LoneQueue final : public StepQueue {
 public:
  LoneQueue(Device& device, const Network& network, const Weights& weights, const Dataset& train,
            const LearnerSettings& settings)
      : device_(device),
        network_(network),
        weights_(weights),
        task_(task_for(settings.loss)),
        step_(device, network, weights, train, settings),
        batches_(std::make_unique<HostBatches>(
            device, step_.space().batch(), train, step_.batch_settings(), [this] { step_.queue(); },
            [this] { return step_.space().variant(); })) {}

  void step(const BatchRequest& request, float rate_factor) override {
    BatchRequest complete = request;
    complete.controls = step_.controls(request.step, rate_factor);
    batches_->add(complete);
    step_.count(request.count);
  }

  void update_average(const Weights& average, float share) override {
    move_average(device_, weights_, average, share);
  }

  u64 pending_steps() const override { return step_.pending_steps(); }
  std::span<const StepLoss> take_losses() override { return step_.take_losses(*batches_); }
  std::vector<NamedMatrix> optimizer_state() const override { return step_.optimizer().state(); }

  Metrics evaluate(const Weights& weights, const Dataset& data, double target_scale) override {
    if (!predictor_) predictor_.emplace(device_, network_, weights, task_);
    return predictor_->evaluate(data, target_scale);
  }

 private:
  Device& device_;
  const Network& network_;
  Weights weights_;
  Task task_;
  LocalStep step_;
  std::unique_ptr<BatchSource> batches_;
  std::optional<Predictor> predictor_;
};

}  // namespace

std::unique_ptr<StepQueue> make_lone_queue(Device& device, const Network& network,
                                           const Weights& weights, const Dataset& train,
                                           const LearnerSettings& settings) {
  return std::make_unique<LoneQueue>(device, network, weights, train, settings);
}

}  // namespace weft
