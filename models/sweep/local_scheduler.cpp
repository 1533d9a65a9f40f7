#include "weft/models/sweep/local_scheduler.h"

#include <algorithm>
#include <map>
#include <set>

#include "weft/support/fail.h"
#include "weft/support/safe_saving.h"

namespace weft {

bool trails_hopelessly(const std::vector<double>& curve,
                       const std::vector<std::vector<double>>& others) {
  constexpr std::size_t kLeastOthers = 3;
  constexpr double kEpochsToCatchUp = 2;
  if (others.size() < kLeastOthers) return false;
  const std::size_t epochs = curve.size();
  std::size_t ahead = 0;
  double best = curve.back();
  for (const std::vector<double>& other : others) {
    // One that ended sooner stays where it ended.
    if (other[std::min(epochs, other.size()) - 1] < curve.back()) ++ahead;
    best = std::min(best, other.back());
  }
  // One epoch shows no pace yet, so it takes the worse half to fail on it.
  if (epochs == 1) return 2 * ahead > others.size();
  const double pace = curve[epochs - 2] - curve.back();
  return 4 * ahead > others.size() && curve.back() - kEpochsToCatchUp * pace > best;
}

LocalScheduler::LocalScheduler(std::vector<Trial> planned, bool higher_is_better,
                               const SweepOptions& options, const SweepHooks& hooks,
                               Journal& journal)
    : sign_(higher_is_better ? -1 : 1),
      options_(options),
      hooks_(hooks),
      journal_(journal),
      trials_(std::move(planned)) {
  std::map<std::string, Trial> settled;
  std::set<std::string> failed;
  for (const Trial& trial : journal.trials()) {
    if (trial.status == TrialStatus::failed) failed.insert(trial.key);
    // A failure may have been the machine's, and a stop stands only where stops are wanted.
    if (trial.status != TrialStatus::failed &&
        (trial.status != TrialStatus::stopped || options.prune))
      settled[trial.key] = trial;
  }
  for (Trial& trial : trials_) {
    const auto earlier = settled.find(trial.key);
    if (earlier == settled.end()) {
      waiting_.push_back(trial.number);
      continue;
    }
    earlier->second.number = trial.number;
    earlier->second.settings = trial.settings;
    trial = earlier->second;
    ++done_;
  }
  // One that always brings its device down must not block the rest.
  std::stable_partition(waiting_.begin(), waiting_.end(),
                        [&](u64 number) { return !failed.contains(trials_[number - 1].key); });
}

u64 LocalScheduler::next_trial() {
  const std::lock_guard lock(mutex_);
  if (waiting_.empty()) return 0;
  const u64 number = waiting_.front();
  waiting_.pop_front();
  return number;
}

bool LocalScheduler::is_hopeless(const Trial& trial) {
  const std::lock_guard lock(mutex_);
  entry_for(trial).curve = trial.curve;
  const auto falling = [&](std::vector<double> curve) {
    for (double& score : curve) score *= sign_;
    return curve;
  };
  std::vector<std::vector<double>> others;
  for (const Trial& other : trials_) {
    if (other.number != trial.number && !other.curve.empty() &&
        other.status != TrialStatus::diverged)
      others.push_back(falling(other.curve));
  }
  return options_.prune && trails_hopelessly(falling(trial.curve), others);
}

void LocalScheduler::record(const Trial& trial, const Saver& save) {
  const std::lock_guard lock(mutex_);
  Trial& entry = entry_for(trial);
  Trial recorded = trial;
  if (save && leads(trial)) {
    save_or_rescue(options_.train.out, save);
    recorded.model_key = key_of_model(options_.train.out);
  }
  journal_.add(recorded);
  entry = recorded;
  hooks_.finished(trial, ++done_, trials_.size());
}

bool LocalScheduler::leads(const Trial& trial) const {
  const std::lock_guard lock(mutex_);
  return trial.status == TrialStatus::finished &&
         std::ranges::none_of(trials_,
                              [&](const Trial& other) { return ranks_before(other, trial); });
}

u64 LocalScheduler::waiting() const {
  const std::lock_guard lock(mutex_);
  return waiting_.size();
}

std::vector<Trial> LocalScheduler::ranking() const {
  const std::lock_guard lock(mutex_);
  std::vector<Trial> ranked = trials_;
  std::ranges::sort(ranked, [&](const Trial& a, const Trial& b) { return ranks_before(a, b); });
  return ranked;
}

Trial& LocalScheduler::entry_for(const Trial& trial) {
  require(trial.number - 1 < trials_.size() && trials_[trial.number - 1].key == trial.key,
          "{} has other rows or options than the first rank", trial.device);
  return trials_[trial.number - 1];
}

bool LocalScheduler::ranks_before(const Trial& a, const Trial& b) const {
  const auto place = [&](const Trial& trial) {
    return std::tuple(trial.status, sign_ * trial.score().value_or(0), trial.number);
  };
  return place(a) < place(b);
}

}  // namespace weft
