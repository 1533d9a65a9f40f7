#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "weft/models/sweep/referee.h"
#include "weft/models/sweep/sweep.h"
#include "weft/models/train.h"

namespace weft {

/// Where a trial trains.
struct Slot {
  std::string device_id;
  u32 threads = 1;
  std::string name;  ///< "cpu:0", or "cpu:0 on rank 2".
};

/// A sweep's trials with their encoded rows. Many threads may run trials at once.
class TrialRunner {
 public:
  /// Checks every trial's options, then reads the rows once for each way of encoding them.
  TrialRunner(const Source& source, const SweepOptions& options, const SweepHooks& hooks);

  const std::string& metric() const { return metric_; }
  bool higher_is_better() const {
    return metric_.ends_with("auc") || metric_.ends_with("accuracy");
  }
  /// With their numbers, settings and keys.
  std::vector<Trial> planned() const;
  /// Whether a model with this schema gives the values of the rows their meaning.
  bool fits_rows(const Schema& schema) const;
  /// The device memory that the largest trial takes.
  u64 largest_bytes(Device& device) const;
  /// The size of the file of the trial that has the fewest weights.
  u64 smallest_model_bytes() const;

  /// Runs the referee's trials until there are none left. One that goes wrong is recorded as such.
  void work(const Slot& slot, Referee& referee, const std::function<bool()>& give_up) const;
  /// Fills in the trial's scores, and returns its model if it finished without folds.
  std::optional<Model> train_folds(Trial& trial, const std::shared_ptr<Device>& device,
                                   Referee& referee, const std::function<bool()>& give_up) const;
  /// The networks in the model that is kept if this trial wins, where that is more than the
  /// trial's. `weft train` makes an ensemble unasked, and the best single network might not beat
  /// that.
  std::optional<u64> final_ensemble(const Trial& trial) const {
    return plan_.at(trial.number - 1).final_ensemble;
  }
  bool refits(const Trial& trial) const { return plan_.at(trial.number - 1).refits; }
  /// Trains a finished trial again, as its final ensemble or on all the rows, and saves
  /// it.
  void retrain(const Trial& trial, const Slot& slot, const std::string& path) const;

 private:
  struct Planned {
    Trial trial;
    TrainOptions options;
    const TrainingData* data = nullptr;
    std::optional<u64> final_ensemble;
    bool refits = false;  ///< If it wins.
  };

  /// Rows that trials share, with the same split and inputs whatever else they vary.
  struct Encoding {
    TrainingData data;
    TrainOptions found;
    u64 usual_ensemble = 1;
    bool refits = false;
  };

  Encoding encode(const Source& source, TrainOptions common, Threads& threads) const;
  void read_rows(const Source& source);
  void choose_metric();
  /// Each slot has a device of its own, and all would say the same.
  void pass_on_notice(Device& device) const;
  double score_of(const Metrics& metrics) const;

  const SweepOptions& options_;
  const SweepHooks& hooks_;
  std::map<std::string, Encoding> encodings_;
  std::vector<Planned> plan_;
  std::string metric_;
  mutable std::mutex notices_mutex_;
  mutable std::set<std::string> notices_;
};

/// What Trial::model_key holds.
std::string key_of_model(const ModelDescription& description);

}  // namespace weft
