#pragma once

#include <functional>
#include <string>
#include <vector>

#include "weft/data/load.h"
#include "weft/models/options.h"
#include "weft/models/sweep/trial.h"
#include "weft/support/command_files.h"

namespace weft {

class Communicator;

/// Each member is a flag of `weft sweep`; docs/sweeps.md says what it means.
struct SweepOptions {
  TrainOptions train;             ///< What all trials share. The best model goes to its `out`.
  std::vector<std::string> vary;  ///< Each NAME=A,B or NAME=A/B or NAME=LOW..HIGH.
  u64 trials = 0;                 ///< So many random draws, or 0 for the whole grid.
  u64 folds = 0;                  ///< Or 0 for the validation rows of `train`.
  std::string metric;
  bool prune = true;
  std::vector<std::string> backends;
  u64 jobs = 0;  ///< Trials side by side on each device; 0 chooses.
  std::string journal;
  bool has_defaults_of_version_2 = false;  ///< No flag: sweep() sets it from the journal.
};

/// Any of the sweep's threads may call these. `note` and `finished` are called one at a time.
struct SweepHooks {
  std::function<void(const std::string&)> note = [](const std::string&) {};
  /// Called once, when the data is read and every check has passed.
  std::function<void()> started = [] {};
  std::function<void(const Trial&, u64 done, u64 total)> finished = [](const Trial&, u64, u64) {};
  /// Once it says so, the trials in hand are dropped, and sweep() throws ErrorCode::cancelled.
  std::function<bool()> interrupted = [] { return false; };
};

/// What a sweep reads and writes.
CommandFiles files_of_sweep(const Source& source, const SweepOptions& options);

/// Trains a model for each trial that the journal lacks, and saves the best. With a `job`, every
/// rank calls it alike, and the first alone writes files and gets the trials.
Leaderboard sweep(const Source& source, const SweepOptions& options,
                  const SweepHooks& given_hooks = {}, Communicator* job = nullptr);

}  // namespace weft
