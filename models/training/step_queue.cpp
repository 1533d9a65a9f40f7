#include "weft/models/training/step_queue.h"

#include "weft/models/training/host_batches.h"
#include "weft/ops/step/op_queue.h"

namespace weft {
namespace {

class StepperQueue final : public StepQueue {
 public:
  StepperQueue(std::unique_ptr<Stepper> stepper, Device& device, Weights weights, Weights average,
               u64 rows, const LearnerSettings& settings)
      : stepper_(std::move(stepper)),
        device_(device),
        weights_(std::move(weights)),
        average_(std::move(average)),
        train_rows_(rows),
        seed_(settings.seed),
        rows_(std::min(settings.batch_size, rows)) {}

  void step(const BatchRequest& request, float rate_factor) override {
    const auto rows = std::span(rows_).first(request.count);
    const SampleRange share = stepper_->share_of(request.count);
    rows_on_host(device_, train_rows_, {.seed = seed_},
                 {.epoch = request.epoch, .first = request.first + share.first},
                 rows.subspan(share.first, share.count));
    stepper_->step(request.step, rows, rate_factor);
  }
  void update_average(float share, u64 steps) override {
    move_average(device_, weights_, average_, share, steps);
  }

  u64 pending_steps() const override { return stepper_->pending_steps(); }
  std::span<const StepLoss> take_losses() override { return stepper_->take_losses(); }
  std::vector<NamedMatrix> optimizer_state() const override { return stepper_->optimizer_state(); }
  Metrics evaluate(const Weights& weights, const Dataset& data, double target_scale) override {
    return stepper_->evaluate(weights, data, target_scale);
  }

 private:
  std::unique_ptr<Stepper> stepper_;
  Device& device_;
  Weights weights_;
  Weights average_;
  u64 train_rows_;
  u64 seed_;
  std::vector<u64> rows_;
};

}  // namespace

std::unique_ptr<StepQueue> queue_for(std::unique_ptr<Stepper> stepper, Device& device,
                                     Weights weights, Weights average, u64 rows,
                                     const LearnerSettings& settings) {
  return std::make_unique<StepperQueue>(std::move(stepper), device, std::move(weights),
                                        std::move(average), rows, settings);
}

void move_average(Device& device, const Weights& weights, const Weights& average, float share,
                  u64 step) {
  const std::vector<Tensor> live = weights.buffers();
  const std::vector<Tensor> averaged = average.buffers();
  for (std::size_t i = 0; i < live.size(); ++i)
    move_average(device, live[i], averaged[i], share, static_cast<u32>(step));
}

}  // namespace weft
