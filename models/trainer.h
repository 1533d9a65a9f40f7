#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "weft/models/learner.h"
#include "weft/models/predictor.h"

namespace weft {

class Snapshot;

/// How the learning rate falls over all the epochs.
enum class Schedule { constant, linear, cosine };

struct TrainerSettings {
  LearnerSettings learner;
  u64 epochs = 1;
  /// With validation rows, stop after so many epochs with no better result; 0 never stops.
  u64 patience = 2;
  Schedule schedule = Schedule::constant;
  u64 warmup_steps = 0;
  /// The result is an average of the weights over about so many epochs; 0 takes them as they are.
  double average_epochs = 0;
  double target_scale = 1;         ///< Puts regression errors in the target's units.
  std::string snapshot_directory;  ///< Where large best weights wait; empty for the temporary one.
  /// The patience is at least this share of the best epoch's number: slow learning gains slowly.
  double extra_patience = 0;
  /// Above 0, validation only watches, after every so many epochs and the last, and the latest
  /// weights count as the best.
  u64 watch_every = 0;
  /// Of Metrics::named(), the one that chooses the best epoch. Empty for Metrics::objective().
  std::string stop_metric;
};

struct EpochReport {
  u64 epoch = 0;  ///< From 1.
  u64 step = 0;
  double train_loss = 0;
  double seconds = 0;  ///< Of training alone, since the epoch began or was resumed.
  double samples_per_second = 0;
  std::optional<Metrics> validation;
  bool best = false;
};

/// A point of the learning curves. Both losses have the same units.
struct EpochLosses {
  u64 epoch = 0;
  double train = 0;
  std::optional<double> validation;
};

/// Where a run stands. With its matrices, this is all that resuming needs.
struct TrainerPosition {
  u64 step = 0;
  StepLoss epoch_loss;
  u64 averaged_step = 0;
  u64 averages = 0;
  u64 best_epoch = 0;  ///< 0 until the first validation.
  Metrics best;
  std::vector<EpochLosses> history;
};

/// Trains one network, a little at a time, so that its caller can report, save or stop in between.
/// The device and the network must outlive it.
class WEFT_API Trainer {
 public:
  /// Trains `weights` in place, from whatever they hold. `validation` may have no rows.
  Trainer(Device& device, const Network& network, Weights weights, const Dataset& train,
          Dataset validation, const TrainerSettings& settings);
  Trainer(Device& device, const Network& network, Weights weights,
          std::shared_ptr<const TrainingSet> set, TrainerSettings settings);
  ~Trainer();

  /// The device memory that the weights and a Trainer take.
  static u64 estimate_bytes(const Network& network, const TrainingSet& set,
                            const TrainerSettings& settings);
  /// Throws out_of_memory, with the sizes, unless that fits, beside the finished ones of `networks`
  /// trained in turn. Call it before making the weights.
  static void check_fits(const Device& device, const Network& network, const TrainingSet& set,
                         const TrainerSettings& settings, u64 networks = 1);

  /// Whether the epochs are over, or validation has stopped improving.
  bool done() const;
  /// Takes steps until `pause` says so after one of them, or the epoch ends; then it validates and
  /// reports. Where it pauses makes no difference to the result. Throws if the loss diverges.
  std::optional<EpochReport> advance(FunctionRef<bool()> pause = [] { return false; });
  /// Ends the run, and returns the best weights, or the last ones if there is no validation.
  Weights finish();
  /// Learner::forward, with the weights that validation scores or that finish() has returned.
  void forward(u32 tower, const Dataset& rows,
               FunctionRef<void(u64 first, std::span<const float> outputs)> take) {
    learner_.forward(result(), tower, rows, take);
  }

  /// The mean loss of this epoch so far, in the target's units.
  double epoch_loss() const;
  u64 steps_in_epoch() const { return learner_.steps_in_epoch(); }
  /// The steps that it queues before it waits for the device.
  u64 steps_in_flight() const { return learner_.most_pending_steps(); }
  const TrainerPosition& position() const { return position_; }

  // For checkpoints.
  /// Throws if the last step left weights that are not finite, which no loss has shown yet.
  void check_finite() const { check_finite(weights_); }
  /// The live weights, the optimiser's state and the average.
  std::vector<NamedMatrix> state() const;
  /// The best weights, matrix after matrix; null unless validation chooses them.
  Snapshot* best_weights() const { return best_.get(); }
  /// The shapes of those matrices.
  std::vector<NamedMatrix> best_matrices() const { return result().matrices(*network_); }
  void set_position(const TrainerPosition& position) { position_ = position; }

 private:
  const Weights& result() const { return average_.dense ? average_ : weights_; }
  float rate_factor() const;
  void collect_losses();
  void check_finite(const Weights& weights) const;
  void update_average();
  void validate(EpochReport& report);
  [[noreturn]] void diverged(u64 step, std::string_view what) const;

  Device* device_;
  const Network* network_;
  Weights weights_;
  Weights average_;
  std::shared_ptr<const TrainingSet> set_;
  TrainerSettings settings_;
  Learner learner_;
  u64 steps_between_averages_;
  std::unique_ptr<Snapshot> best_;
  TrainerPosition position_;
  double epoch_seconds_ = 0;
  u64 epoch_samples_ = 0;
};

}  // namespace weft
