#pragma once

#include <functional>
#include <optional>
#include <string>

#include "weft/models/sweep/trial.h"

namespace weft {

/// Hands out a sweep's trials and judges them. Many threads may use it at once.
class TrialScheduler {
 public:
  /// Writes a trial's model, whole or not at all, to the path it is given.
  using Saver = std::function<void(const std::string&)>;

  virtual ~TrialScheduler() = default;

  /// The number of a trial that nobody has taken, or 0 if there is none left.
  virtual u64 next_trial() = 0;
  /// Hears of a running trial's curve, and says whether to stop it.
  virtual bool is_hopeless(const Trial& trial) = 0;
  /// Takes a trial that has ended. It calls `save`, if there is one, for the best so far.
  virtual void record(const Trial& trial, const Saver& save) = 0;
};

}  // namespace weft
