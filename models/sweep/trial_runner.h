#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>

#include "weft/models/sweep/sweep.h"
#include "weft/models/sweep/trial_scheduler.h"
#include "weft/models/train.h"

namespace weft {

/// Where a trial trains.
struct Slot {
  std::string device_id;
  u32 threads = 1;
  std::string name;  ///< "cpu:0", or "cpu:0 on rank 2".
};

/// A sweep's trials, with their rows. Many threads may run trials at once. Each task has a subclass
/// that reads the rows and makes one fit.
class TrialRunner {
 public:
  virtual ~TrialRunner() = default;

  const std::string& metric() const { return metric_; }
  bool higher_is_better() const;
  /// With their numbers, settings and keys.
  const std::vector<Trial>& planned() const { return trials_; }
  /// The device memory that the largest trial takes.
  u64 largest_bytes(const std::shared_ptr<Device>& device) const;
  /// The size of the smallest model that a trial would leave.
  u64 smallest_model_bytes(const std::shared_ptr<Device>& device) const;
  /// False if the model at `path` shows that its journal's rows meant something else.
  virtual bool agrees_with_model(const std::string& /*path*/) const { return true; }

  /// Any training that all trials build on. It comes after the checks, and before them.
  virtual void prepare(const std::shared_ptr<Device>& /*device*/) {}
  /// Runs the scheduler's trials until none is left. One that goes wrong is recorded as such.
  void work(const Slot& slot, TrialScheduler& scheduler,
            const std::function<bool()>& give_up) const;
  /// Fills in the trial's scores, and returns what saves its model, if it has one to keep.
  TrialScheduler::Saver train_folds(Trial& trial, const std::shared_ptr<Device>& device,
                                    TrialScheduler& scheduler,
                                    const std::function<bool()>& give_up) const;
  /// Trains the best trial's final model and saves it, unless `path` holds that already.
  void save_winner(const Trial& trial, const Slot& slot, const std::string& path) const;

 protected:
  struct Footprint {
    u64 device_bytes = 0;
    u64 model_bytes = 0;
  };

  struct Fitted {
    Metrics validation;
    u64 best_epoch = 0;
    std::string model_key;
    TrialScheduler::Saver save;
  };

  /// Plans the trials, and checks their options.
  TrialRunner(const SweepOptions& options, const SweepHooks& hooks);

  /// Throws unless the rows can be read once more, after so many readings.
  static void check_rereading(const Source& source, u64 readings);
  /// The first of `names` is the default.
  void choose_metric(const std::vector<std::string>& names);

  // `trial` counts from 0. A footprint throws if the trial could not be trained.
  virtual Footprint footprint(u64 trial, const std::shared_ptr<Device>& device) const = 0;
  virtual Fitted fit(u64 trial, u64 fold, const TrainHooks& hooks,
                     const std::shared_ptr<Device>& device) const = 0;
  /// How the winner is trained again, as in "on all the rows"; empty if `path` holds its model.
  virtual std::string retraining_of(const Trial& winner, const std::string& path) const = 0;
  virtual TrialScheduler::Saver retrain(const Trial& winner, const TrainHooks& hooks,
                                        const std::shared_ptr<Device>& device) const = 0;

  const SweepOptions& options_;
  const SweepHooks& hooks_;
  std::vector<Trial> trials_;
  std::vector<TrainOptions> trial_options_;

 private:
  std::vector<Footprint> footprints(const std::shared_ptr<Device>& device) const;
  /// Each slot has a device of its own, and all would say the same.
  void pass_on_notice(Device& device) const;
  double score_of(const Metrics& metrics) const;

  std::string metric_;
  mutable std::mutex notices_mutex_;
  mutable std::set<std::string> notices_;
};

// These read the rows once for each way of encoding them.
std::unique_ptr<TrialRunner> make_target_trials(const Source& source, const SweepOptions& options,
                                                const SweepHooks& hooks);
std::unique_ptr<TrialRunner> make_ranking_trials(const Source& source, const SweepOptions& options,
                                                 const SweepHooks& hooks);

}  // namespace weft
