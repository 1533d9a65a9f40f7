#include "weft/bench/results/compare.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <set>

#include "weft/bench/results/files.h"
#include "weft/bench/results/json_fields.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft::bench {
namespace {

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
  if (theirs == nullptr || !same_device(ours, *theirs) || ours.label == theirs->label) return;
  const std::size_t first = gains.size();
  for (std::size_t clock = 0; clock < kClockNames.size(); ++clock) {
    const double a = clock_of(ours, clock).value_or(0);
    const double b = clock_of(*theirs, clock).value_or(0);
    if (a <= 0 || b <= 0 || std::max(a / b, b / a) < kLeastChange) continue;
    gains.push_back({describe(ours.spec), (a < b ? one : other).name, (a < b ? other : one).name,
                     std::string(kClockNames[clock]), std::max(a / b, b / a) - 1,
                     a < b ? measured_speed(*theirs, ours) : measured_speed(ours, *theirs)});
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
    Comparison::Entry entry{.run = run.name, .result = result, .baseline = result == base};
    if (entry.baseline) entry.speed = Interval{1};
    if (base != nullptr && !entry.baseline) {
      entry.speed = measured_speed(*result, *base);
      if (const Interval speed = speed_of(*result, *base); speed != entry.speed)
        entry.adjusted_speed = speed;
    }
    work.entries.push_back(std::move(entry));
  }
  std::ranges::stable_sort(work.entries, {},
                           [](const auto& entry) { return entry.result->step_seconds; });
  return work;
}

std::string why_untimed(const Result& result) {
  std::string status = result.status == kOk ? "not verified" : result.status;
  std::ranges::replace(status, '_', ' ');
  return status + (result.message.empty() ? "" : ": " + result.message);
}

/// Why two results of one name have different fingerprints.
std::string difference_between(const Result& ours, const Result& theirs) {
  Json fields[2];
  visit_case(ours.spec, JsonWriter{fields[0]});
  visit_case(theirs.spec, JsonWriter{fields[1]});
  std::vector<std::string> differences;
  for (const auto& [name, value] : fields[0].items()) {
    if (value != fields[1][name] && !is_one_of(name, "threads sustained")) {
      differences.push_back(
          fmt::format("{} is {}, not {}", name, json_text(value), json_text(fields[1][name])));
    }
  }
  if (!differences.empty()) return listed(differences);
  return "its fingerprint differs in the rows, the network or the optimiser" +
         (ours.commit == theirs.commit
              ? ""
              : fmt::format(", and commit is {}, not {}", ours.commit, theirs.commit));
}

void hold_against(const ResultSet& run, const ResultSet& base, double least_speed,
                  Regressions& regressions) {
  for (const Result& expected : base.results) {
    if (!expected.timed()) continue;
    const std::string place = fmt::format("{} on {}", describe(expected.spec), run.name);
    if (const Result* result = run.find(expected)) {
      const Interval speed = speed_of(*result, expected);
      // A limit above 1 asks for a gain, which a tie is not.
      const bool sure = speed.high < least_speed && (least_speed > 1 || speed.is_difference());
      if (speed.value >= least_speed) continue;
      (sure ? regressions.found : regressions.doubtful)
          .push_back(
              fmt::format("{}: {} of the baseline's speed{}{}", place, factor_text(speed),
                          speed == measured_speed(*result, expected) ? "" : ", adjusted for drift",
                          result->disturbed ? ", disturbed" : ""));
      continue;
    }
    const auto named = std::ranges::find_if(
        run.results, [&](const Result& result) { return same_case(result, expected); });
    regressions.found.push_back(
        place + ": " +
        (named == run.results.end() ? "it did not run"
         : named->timed() ? "it is not the baseline's work: " + difference_between(*named, expected)
                          : why_untimed(*named)));
  }
}

}  // namespace

const Result* ResultSet::find(const Result& like) const {
  const auto found = std::ranges::find_if(
      results, [&](const Result& result) { return result.times_same_work(like); });
  return found == results.end() ? nullptr : &*found;
}

double ResultSet::highest(Figure Result::*figure) const {
  double most = 0;
  for (const Result& result : results) {
    if (result.timed()) most = std::max(most, (result.*figure).value_or(0));
  }
  return most;
}

std::vector<std::string> Comparison::notes() const {
  std::vector<const Result*> results;
  bool adjusted = false;
  for (const Work& work : works) {
    for (const Entry& entry : work.entries) {
      results.push_back(entry.result);
      adjusted = adjusted || entry.adjusted_speed;
    }
  }
  std::vector<std::string> notes = mark_notes(results);
  if (adjusted) {
    notes.emplace_back(
        "Drift: these results are of one machine, whose own speed changes. Fixed work after each "
        "round measured that, and the speed adjusted for it decides what is a difference.");
  }
  return notes;
}

std::string Comparison::name_of(const Work& work) const {
  const std::string name = describe(work.spec);
  const auto namesake = [&](const Work& other) { return describe(other.spec) == name; };
  const bool unique = std::ranges::count_if(works, namesake) == 1;
  return unique ? name : fmt::format("{} [{}]", name, work.fingerprint.substr(0, 6));
}

bool same_device(const Result& a, const Result& b) {
  return a.backend == b.backend && a.device_index == b.device_index && a.device == b.device &&
         a.spec.threads == b.spec.threads;
}

std::vector<ResultSet> result_sets_of(
    const std::vector<std::pair<std::string, ResultFile>>& files) {
  std::vector<ResultSet> runs;
  for (std::size_t file = 0; file < files.size(); ++file) {
    for (const Result& result : files[file].second.results) {
      auto run = std::ranges::find_if(runs, [&](const ResultSet& known) {
        const Result& first = known.results.front();
        return known.file == file && same_device(first, result) && first.label == result.label;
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

std::string memory_text(const ResultSet& run) {
  const u64 bytes = run.results.front().device_memory_bytes;
  return bytes > 0 ? format_bytes(bytes) : "";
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
      if (const auto earlier = std::ranges::find_if(ranked, namesake); earlier != ranked.end()) {
        comparison.not_ranked.push_back(fmt::format(
            "{}: not the same work as the earlier case of that name, so it is ranked apart: {}",
            place, difference_between(result, **earlier)));
      }
      ranked.push_back(&result);
      comparison.works.push_back(rank_work(runs, base, result));
    }
  }
  return comparison;
}

Regressions find_regressions(const std::vector<ResultSet>& runs, const std::string& baseline,
                             double least_speed) {
  require(least_speed > 0, "--fail-below must be above 0, such as 0.95, not {}", least_speed);
  std::vector<const ResultSet*> bases;
  if (!baseline.empty()) bases = choose_result_sets(runs, baseline);
  for (const ResultSet& run : runs) {
    const bool in_first_file = run.file == 0 && (runs.back().file > 0 || bases.empty());
    if (baseline.empty() && in_first_file) bases.push_back(&run);
  }
  require(bases.size() < runs.size(), "a regression check needs a result set beside the baseline");

  Regressions regressions;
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
    regressions.found.push_back(base->name + ": no other result set is of this device");
  for (const ResultSet* base : bases) {
    if (std::ranges::none_of(base->results, &Result::timed))
      regressions.found.push_back(base->name + ": the baseline has no times");
  }
  return regressions;
}

}  // namespace weft::bench
