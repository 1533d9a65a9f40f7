#include "weft/bench/results/compare.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <set>

#include "weft/bench/results/files.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft::bench {
namespace {

bool same_device(const Result& a, const Result& b) {
  return a.backend == b.backend && a.device_index == b.device_index && a.device == b.device;
}

/// The same case as far as its name tells. Only the fingerprint tells whether it is the same work.
bool same_case(const Result& a, const Result& b) { return describe(a.spec) == describe(b.spec); }

void name_result_sets(std::vector<ResultSet>& runs) {
  for (ResultSet& run : runs) {
    const Result& first = run.results.front();
    run.name = fmt::format("{}{}{} {}", first.label, first.label.empty() ? "" : ": ",
                           first.device_id(), first.device);
  }
  using Detail = std::string (*)(const ResultSet&);
  for (const Detail detail : std::initializer_list<Detail>{
           [](const ResultSet& run) { return counted(run.results.front().spec.threads, "thread"); },
           [](const ResultSet& run) { return std::filesystem::path(run.path).filename().string(); },
           [](const ResultSet& run) { return fmt::format("file {}", run.file + 1); }}) {
    const std::vector<ResultSet> before = runs;
    for (ResultSet& run : runs) {
      const auto told_apart = [&](const ResultSet& other) {
        return other.name == run.name && detail(other) != detail(run);
      };
      if (std::ranges::any_of(before, told_apart)) run.name += " (" + detail(run) + ")";
    }
  }
}

constexpr std::array<std::string_view, 3> kClockNames{"core", "memory", "CPU"};

/// A clock that the label states, as in "core=1500", goes before the one that was read.
Figure clock_of(const Result& result, std::size_t clock) {
  const std::string key = lowered(kClockNames[clock]) + "=";
  const std::string label = lowered(result.label);
  if (const std::size_t at = label.find(key); at != std::string::npos) {
    double stated = 0;
    std::from_chars(label.data() + at + key.size(), label.data() + label.size(), stated);
    if (stated > 0) return stated;
  }
  // A CPU's core clock is its CPU clock.
  const std::array read{result.gpu ? result.core_clock_mhz : Figure(), result.memory_clock_mhz,
                        result.cpu_clock_mhz};
  return read[clock];
}

void add_clock_gains(std::vector<ClockGain>& gains, const ResultSet& one, const ResultSet& other,
                     const Result& ours) {
  // Clocks wander by this much when nobody sets them.
  constexpr double kLeastChange = 1.02;
  const Result* theirs = other.find(ours);
  if (theirs == nullptr || !same_device(ours, *theirs) || ours.label == theirs->label ||
      ours.spec.threads != theirs->spec.threads) {
    return;
  }
  const std::size_t first = gains.size();
  for (std::size_t clock = 0; clock < kClockNames.size(); ++clock) {
    const double a = clock_of(ours, clock).value_or(0);
    const double b = clock_of(*theirs, clock).value_or(0);
    if (a <= 0 || b <= 0 || std::max(a / b, b / a) < kLeastChange) continue;
    const Spread slow = step_of(a < b ? ours : *theirs);
    const Spread fast = step_of(a < b ? *theirs : ours);
    gains.push_back({describe(ours.spec), (a < b ? one : other).name, (a < b ? other : one).name,
                     std::string(kClockNames[clock]), std::max(a / b, b / a) - 1,
                     1 - fast.mean / slow.mean, within_noise(slow, fast)});
  }
  for (std::size_t i = first; i < gains.size(); ++i) gains[i].confounded = gains.size() > first + 1;
}

/// Each run against the first that timed the same work on the same device.
std::vector<ClockGain> clock_gains_of(const std::vector<ResultSet>& runs) {
  std::vector<ClockGain> gains;
  for (auto run = runs.begin(); run != runs.end(); ++run) {
    for (const Result& result : run->results) {
      const auto stock = std::find_if(runs.begin(), run, [&](const ResultSet& earlier) {
        return earlier.find(result) != nullptr && same_device(earlier.results.front(), result);
      });
      if (result.timed() && stock != run) add_clock_gains(gains, *run, *stock, result);
    }
  }
  return gains;
}

Comparison::Work rank_work(const std::vector<ResultSet>& runs, const ResultSet& baseline,
                           const Result& like) {
  Comparison::Work work{like.spec, like.fingerprint, {}};
  const Result* base = baseline.find(like);
  for (const ResultSet& run : runs) {
    const Result* result = run.find(like);
    if (result == nullptr) continue;
    Comparison::Entry entry{.run = run.name,
                            .step = step_of(*result),
                            .baseline = result == base,
                            .host_bound = result->host_bound,
                            .device_idle_share = result->device_idle_share};
    if (base != nullptr) {
      entry.speed = step_of(*base).mean / entry.step.mean;
      entry.within_noise = !entry.baseline && within_noise(step_of(*base), entry.step);
    }
    work.entries.push_back(std::move(entry));
  }
  std::ranges::stable_sort(work.entries, {}, [](const auto& entry) { return entry.step.mean; });
  return work;
}

std::string why_untimed(const Result& result) {
  std::string status = result.status == kOk ? "not verified" : result.status;
  std::ranges::replace(status, '_', ' ');
  return status + (result.message.empty() ? "" : ": " + result.message);
}

void hold_against(const ResultSet& run, const ResultSet& base, double least_speed,
                  std::vector<std::string>& regressions) {
  for (const Result& expected : base.results) {
    if (!expected.timed()) continue;
    const std::string place = fmt::format("{} on {}", describe(expected.spec), run.name);
    if (const Result* result = run.find(expected)) {
      const double speed = step_of(expected).mean / step_of(*result).mean;
      if (speed >= least_speed) continue;
      regressions.push_back(fmt::format(
          "{}: {:.3f} of the baseline's speed{}", place, speed,
          within_noise(step_of(expected), step_of(*result)) ? " (within the noise)" : ""));
      continue;
    }
    const auto named = std::ranges::find_if(
        run.results, [&](const Result& result) { return same_case(result, expected); });
    regressions.push_back(place + ": " +
                          (named == run.results.end() ? "it did not run"
                           : named->timed()           ? "it is not the baseline's work"
                                                      : why_untimed(*named)));
  }
}

}  // namespace

const Result* ResultSet::find(const Result& like) const {
  const auto found = std::ranges::find_if(results, [&](const Result& result) {
    return result.timed() && result.fingerprint == like.fingerprint &&
           result.spec.mode == like.spec.mode && result.spec.batch_size == like.spec.batch_size;
  });
  return found == results.end() ? nullptr : &*found;
}

double ResultSet::highest(Figure Result::*figure) const {
  double most = 0;
  for (const Result& result : results) {
    if (result.timed()) most = std::max(most, (result.*figure).value_or(0));
  }
  return most;
}

bool Comparison::any_host_bound() const {
  return std::ranges::any_of(works, [](const Work& work) {
    return std::ranges::any_of(work.entries, &Entry::host_bound);
  });
}

std::string Comparison::name_of(const Work& work) const {
  const std::string name = describe(work.spec);
  const auto namesake = [&](const Work& other) { return describe(other.spec) == name; };
  const bool unique = std::ranges::count_if(works, namesake) == 1;
  return unique ? name : fmt::format("{} [{}]", name, work.fingerprint.substr(0, 6));
}

Spread step_of(const Result& result) {
  return {result.step_seconds.value_or(0), result.step_seconds_sd.value_or(0)};
}

std::vector<ResultSet> result_sets_of(
    const std::vector<std::pair<std::string, ResultFile>>& files) {
  std::vector<ResultSet> runs;
  for (std::size_t file = 0; file < files.size(); ++file) {
    for (const Result& result : files[file].second.results) {
      auto run = std::ranges::find_if(runs, [&](const ResultSet& known) {
        const Result& first = known.results.front();
        return known.file == file && same_device(first, result) && first.label == result.label &&
               first.spec.threads == result.spec.threads;
      });
      if (run == runs.end()) run = runs.insert(run, {.path = files[file].first, .file = file});
      run->results.push_back(result);
    }
  }
  name_result_sets(runs);
  return runs;
}

std::vector<ResultSet> read_result_sets(const std::vector<std::string>& paths) {
  std::vector<std::pair<std::string, ResultFile>> files;
  for (const std::string& path : paths) {
    files.emplace_back(path, read_results(path));
    if (files.back().second.results.empty()) fail(ErrorCode::bad_input, "{}: has no results", path);
  }
  return result_sets_of(files);
}

std::vector<const ResultSet*> choose_result_sets(const std::vector<ResultSet>& runs,
                                                 const std::string& choice) {
  std::vector<const ResultSet*> exact;
  std::vector<const ResultSet*> partial;
  std::string names;
  for (const ResultSet& run : runs) {
    const Result& first = run.results.front();
    if (choice == run.name || choice == run.path ||
        choice == std::filesystem::path(run.path).stem() || choice == first.label ||
        choice == first.backend || choice == first.device_id()) {
      exact.push_back(&run);
    }
    if (lowered(run.name).find(lowered(choice)) != std::string::npos) partial.push_back(&run);
    names += (names.empty() ? " " : "; ") + printable(run.name);
  }
  require(!exact.empty() || !partial.empty(), "no result set matches {}; there are:{}",
          shown(choice), names);
  return exact.empty() ? partial : exact;
}

Comparison compare(const std::vector<ResultSet>& runs, const std::string& baseline) {
  require(!runs.empty(), "there are no results to compare");
  const ResultSet& base =
      baseline.empty() ? runs.front() : *choose_result_sets(runs, baseline).front();
  Comparison comparison{.baseline = base.name, .clock_gains = clock_gains_of(runs)};
  std::vector<const Result*> ranked;
  for (const ResultSet& run : runs) {
    for (const Result& result : run.results) {
      const std::string place = fmt::format("{} on {}", describe(result.spec), run.name);
      if (!result.timed()) {
        comparison.not_ranked.push_back(place + ": " + why_untimed(result));
        continue;
      }
      const auto is_it = [&](const Result* other) { return run.find(*other) == &result; };
      if (std::ranges::any_of(ranked, is_it)) continue;
      const auto namesake = [&](const Result* other) { return same_case(*other, result); };
      if (std::ranges::any_of(ranked, namesake)) {
        comparison.not_ranked.push_back(
            fmt::format("{}: not the same work as the earlier case of that name (its fingerprint, "
                        "{}, differs), so it is ranked apart",
                        place, result.fingerprint));
      }
      ranked.push_back(&result);
      comparison.works.push_back(rank_work(runs, base, result));
    }
  }
  return comparison;
}

std::vector<std::string> find_regressions(const std::vector<ResultSet>& runs,
                                          const std::string& baseline, double least_speed) {
  require(least_speed > 0, "the least speed must be above 0, such as 0.95, not {}", least_speed);
  std::vector<const ResultSet*> bases;
  if (!baseline.empty()) bases = choose_result_sets(runs, baseline);
  for (const ResultSet& run : runs) {
    const bool in_first_file = run.file == 0 && (runs.back().file > 0 || bases.empty());
    if (baseline.empty() && in_first_file) bases.push_back(&run);
  }
  require(bases.size() < runs.size(), "a regression check needs a result set beside the baseline");

  std::vector<std::string> regressions;
  std::set<const ResultSet*> unmatched(bases.begin(), bases.end());
  for (const ResultSet& run : runs) {
    if (std::ranges::count(bases, &run) > 0) continue;
    const ResultSet* base = bases.size() == 1 ? bases.front() : nullptr;
    for (const ResultSet* candidate : bases) {
      const Result& theirs = candidate->results.front();
      const Result& ours = run.results.front();
      const bool closer = base == nullptr || theirs.spec.threads == ours.spec.threads;
      if (theirs.device_id() == ours.device_id() && closer) base = candidate;
    }
    if (base == nullptr) continue;
    unmatched.erase(base);
    hold_against(run, *base, least_speed, regressions);
  }
  for (const ResultSet* base : unmatched)
    regressions.push_back(base->name + ": no other result set is of this device");
  for (const ResultSet* base : bases) {
    if (std::ranges::none_of(base->results, &Result::timed))
      regressions.push_back(base->name + ": the baseline has no times");
  }
  return regressions;
}

}  // namespace weft::bench
