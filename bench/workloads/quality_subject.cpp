// Time to quality: a step is a whole training, from the first weights to a validation loss.
#include <cmath>

#include "weft/bench/workloads/subject.h"
#include "weft/support/fail.h"

namespace weft::bench {
namespace {

/// Of generated rows without bags.
Dataset rows_between(const Dataset& data, u64 begin, u64 end) {
  const auto part = [&](auto values) {
    const u64 width = values.size() / data.rows;
    return values.subspan(begin * width, (end - begin) * width);
  };
  return {.rows = end - begin,
          .ids = part(data.ids),
          .numbers = part(data.numbers),
          .targets = part(data.targets),
          .storage = data.storage};
}

class TimeToQuality final : public Subject {
 public:
  TimeToQuality(Device& device, const Workload& workload, double target_loss)
      : device_(device),
        training_(workload),
        network_(workload.network()),
        target_loss_(target_loss) {
    const u64 rows = workload.data.rows;
    const u64 kept = rows - ceil_div(rows, 64);
    training_.data = rows_between(workload.data, 0, kept);
    validation_ = rows_between(workload.data, kept, rows);
    // A larger batch takes fewer steps, and each may be longer, as its gradient has less noise.
    LearnerSettings& learner = training_.settings.learner;
    const auto factor = static_cast<float>(std::sqrt(learner.batch_size / 1024.0));
    learner.optimizer.dense.learning_rate *= factor;
    learner.optimizer.tables.learning_rate *= factor;
    steps_between_checks_ = ceil_div(2 * validation_.rows, learner.batch_size);

    check_fits(device, network_, training_);
    weights_ = Weights(device, network_);
    predictor_.emplace(device, network_, weights_, Task::binary);
    // Kernels are compiled before the clock starts.
    start();
    advance();
    start();
  }

  void verify(Check& check) override {
    make_network_subject(device_, training_, "train")->verify(check);
    check.identify(fmt::format("to {}", target_loss_));
  }

  u64 run(u64 /*steps*/) override {
    constexpr u64 kMostEpochs = 3;
    double least = HUGE_VAL;
    while (samples_ < kMostEpochs * training_.data.rows) {
      least = std::min(least, advance());
      if (least <= target_loss_) return 1;
    }
    fail(ErrorCode::diverged, "the validation loss came to {:.4f} in {} epochs, and not to {:g}",
         least, kMostEpochs, target_loss_);
  }

  void score(Result& result) override { result.quality_samples = samples_; }

 private:
  void start() {
    trainer_.reset();
    weights_.initialize(device_, network_, training_.settings.learner.seed);
    trainer_.emplace(device_, network_, weights_, training_.data, Dataset(),
                     endless(training_.settings));
    samples_ = 0;
  }

  /// Returns the validation loss.
  double advance() {
    samples_ += take_steps(*trainer_, steps_between_checks_, training_).samples;
    const std::vector<double> chances = predictor_->predict(validation_);
    double loss = 0;
    for (u64 row = 0; row < validation_.rows; ++row)
      loss -= std::log(chances[2 * row + static_cast<u64>(validation_.targets[row])]);
    return loss / static_cast<double>(validation_.rows);
  }

  Device& device_;
  Workload training_;
  Dataset validation_;
  Network network_;
  double target_loss_;
  u64 steps_between_checks_ = 0;
  Weights weights_;
  std::optional<Predictor> predictor_;
  std::optional<Trainer> trainer_;
  u64 samples_ = 0;
};

}  // namespace

std::unique_ptr<Subject> make_quality_subject(Device& device, const Workload& workload,
                                              double target_loss) {
  return std::make_unique<TimeToQuality>(device, workload, target_loss);
}

}  // namespace weft::bench
