#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "weft/models/sweep/trial_data.h"
#include "weft/runtime/device_shares.h"

namespace weft {

/// Where a trial trains.
struct Slot {
  std::string device_id;
  u32 threads = 1;
  std::string name;  ///< "cpu:0", or "cpu:0 on rank 2".
  /// Absent if the slot is to open a device of its own. Else its folds are members of the shares.
  std::shared_ptr<Device> card;
  std::shared_ptr<const DeviceShares> shares;
  u32 first_member = 0;
  u32 members = 1;

  static Slot alone_on(const std::shared_ptr<Device>& device) {
    return {.card = device, .shares = std::make_shared<DeviceShares>(device, 1)};
  }
};

/// A sweep's trials, with their data. Many threads may run trials at once.
class TrialRunner {
 public:
  /// Checks the trials' options, and reads the files once for each way of encoding them.
  TrialRunner(const Source& source, const SweepOptions& options, const SweepHooks& hooks);

  const std::string& metric() const { return metric_; }
  bool higher_is_better() const;
  /// With their numbers, settings and keys.
  const std::vector<Trial>& planned() const { return trials_; }
  /// The most device memory that a trial takes, and the smallest model that one would leave.
  TrialData::Footprint footprint(const std::shared_ptr<Device>& device) const;
  /// False if the model at `path` shows that its journal's rows meant something else.
  bool agrees_with_model(const std::string& path) const;

  /// Any training that all trials build on. It comes after the checks, and before them.
  void prepare(const std::shared_ptr<Device>& device);
  /// Runs the scheduler's trials until none is left. One that goes wrong is recorded as such.
  void work(const Slot& slot, TrialScheduler& scheduler,
            const std::function<bool()>& give_up) const;
  /// Fills in the trial's scores, and returns what saves its model, if it has one to keep. The
  /// slot's members train a fold each at a time.
  TrialScheduler::Saver train_folds(Trial& trial, const Slot& slot, TrialScheduler& scheduler,
                                    const std::function<bool()>& give_up) const;
  /// Trains the best trial's final model and saves it, unless `path` holds that already.
  void save_winner(const Trial& trial, const Slot& slot, const std::string& path) const;

 private:
  TrialData& data_for(const Source& source, const TrainOptions& trial);
  void choose_metric(const TrialData& first);
  /// Takes an epoch of the first fold. Returns whether the trial should go on.
  bool follow_curve(Trial& trial, const TrainProgress& progress, TrialScheduler& scheduler) const;
  /// The slots' devices would all say the same.
  void pass_on_notice(Device& device) const;
  double score_of(const Metrics& metrics) const;

  const SweepOptions& options_;
  const SweepHooks& hooks_;
  std::map<std::string, std::unique_ptr<TrialData>> data_;  ///< By the options that shape it.
  std::vector<Trial> trials_;
  std::vector<TrialData::Plan> plans_;
  std::string metric_;
  mutable std::mutex notices_mutex_;
  mutable std::set<std::string> notices_;
};

}  // namespace weft
