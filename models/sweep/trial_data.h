#pragma once

#include <memory>
#include <optional>

#include "weft/models/sweep/sweep.h"
#include "weft/models/sweep/trial_scheduler.h"
#include "weft/models/train.h"
#include "weft/support/text.h"

namespace weft {

/// The files, read once for all the trials that encode them alike. This is all that a sweep knows
/// of a task. Many threads may use its const methods at once.
class TrialData {
 public:
  struct Plan {
    const TrialData* data = nullptr;
    TrainOptions options;
    std::string key;  ///< Trial::key, whose form released journals fix.
    // How the model that is kept, if the trial wins, differs from the trial's own.
    bool refits = false;
    std::optional<u64> final_ensemble;
  };
  struct Footprint {
    u64 device_bytes = 0;
    u64 model_bytes = 0;
  };
  struct Fitted {
    MemberSummary summary;
    TrialScheduler::Saver save;
  };

  /// `common` are the options that shape the data.
  static std::unique_ptr<TrialData> read(const Source& source, TrainOptions common,
                                         const SweepOptions& sweep, Notes& notes);
  virtual ~TrialData() = default;

  /// `first` are the options of the sweep's first trial.
  virtual Plan plan(TrainOptions own, const TrainOptions& first, const std::string& metric) = 0;
  /// The options with those chosen that all trials are to share, if there are any such.
  virtual std::optional<TrainOptions> tune(const TrainOptions&, const TrainHooks&,
                                           const std::shared_ptr<Device>&) const {
    return {};
  }
  /// Throws if the trial could not be trained.
  virtual Footprint footprint(const Plan& plan, const std::shared_ptr<Device>& device) const = 0;
  virtual Fitted fit(const TrainOptions& options, std::optional<u64> fold, const TrainHooks& hooks,
                     const std::shared_ptr<Device>& device) const = 0;

  bool validates = false;
  u64 meaning = 0;                                                  ///< Fingerprint::meaning.
  std::vector<std::string> metrics;                                 ///< The first is the default.
  std::vector<std::pair<std::string, std::vector<double>>> losses;  ///< With their class weights.
};

}  // namespace weft
