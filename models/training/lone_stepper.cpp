#include "weft/models/training/lone_stepper.h"

#include "weft/models/predictor.h"

namespace weft {
namespace {

class LoneStepper final : public Stepper {
 public:
  LoneStepper(Device& device, const Network& network, const Weights& weights, const Dataset& train,
              const LearnerSettings& settings)
      : device_(device),
        network_(network),
        task_(task_for(settings.loss)),
        learner_(device, network, weights, train, settings) {}

  void step(u64 step, std::span<const u64> rows, float rate_factor) override {
    learner_.step(step, rows, rate_factor);
  }
  u64 pending_steps() const override { return learner_.pending_steps(); }
  std::span<const StepLoss> take_losses() override { return learner_.take_losses(); }
  std::vector<NamedMatrix> optimizer_state() const override { return learner_.optimizer().state(); }

  Metrics evaluate(const Weights& weights, const Dataset& data, double target_scale) override {
    if (!predictor_) predictor_.emplace(device_, network_, weights, task_);
    return predictor_->evaluate(data, target_scale);
  }

 private:
  Device& device_;
  const Network& network_;
  Task task_;
  Learner learner_;
  std::optional<Predictor> predictor_;
};

}  // namespace

std::unique_ptr<Stepper> make_lone_stepper(Device& device, const Network& network,
                                           const Weights& weights, const Dataset& train,
                                           const LearnerSettings& settings) {
  return std::make_unique<LoneStepper>(device, network, weights, train, settings);
}

}  // namespace weft
