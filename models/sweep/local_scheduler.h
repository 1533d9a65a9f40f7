#pragma once

#include <deque>
#include <mutex>
#include <vector>

#include "weft/models/sweep/journal.h"
#include "weft/models/sweep/sweep.h"
#include "weft/models/sweep/trial_scheduler.h"

namespace weft {

/// Whether a trial should stop, by its curve and those of the others. Lower is better in all.
bool trails_hopelessly(const std::vector<double>& curve,
                       const std::vector<std::vector<double>>& others);

/// The scheduler that keeps the journal and the best model.
class LocalScheduler final : public TrialScheduler {
 public:
  /// Takes from the journal what it holds of the `planned` trials.
  LocalScheduler(std::vector<Trial> planned, bool higher_is_better, const SweepOptions& options,
                 const SweepHooks& hooks, Journal& journal);

  u64 next_trial() override;
  bool is_hopeless(const Trial& trial) override;
  void record(const Trial& trial, const Saver& save) override;

  /// Whether it would be the best so far.
  bool leads(const Trial& trial) const;
  u64 waiting() const;
  std::vector<Trial> ranking() const;

 private:
  Trial& entry_for(const Trial& trial);
  bool ranks_before(const Trial& a, const Trial& b) const;

  double sign_;  ///< Times a score, it makes lower better.
  const SweepOptions& options_;
  const SweepHooks& hooks_;
  Journal& journal_;
  mutable std::recursive_mutex mutex_;
  std::vector<Trial> trials_;
  std::deque<u64> waiting_;
  u64 done_ = 0;
};

}  // namespace weft
