#include "weft/bench/results/verdict.h"

#include <algorithm>

#include "weft/support/fail.h"

namespace weft::bench {
namespace {

const ResultSet* fastest_of(const std::vector<ResultSet>& runs, const ResultSet* left_out) {
  const ResultSet* fastest = nullptr;
  for (const ResultSet& run : runs) {
    if (&run == left_out || std::ranges::none_of(run.results, &Result::timed)) continue;
    if (left_out != nullptr && !mean_speed(run, *left_out)) continue;
    if (fastest == nullptr || mean_speed(run, *fastest).value_or(Summary()).mean.value > 1)
      fastest = &run;
  }
  return fastest;
}

std::string lone_verdict(const ResultSet& run) {
  if (score_of(run))
    return fmt::format("{} has an overall score of {}.", run.name, score_text(run));
  const Result& first = *std::ranges::find_if(run.results, &Result::timed);
  return fmt::format("{} takes {} for a step of {}, and no other result set timed the same work.",
                     run.name, duration_text(step_of(first)), describe(first.spec));
}

}  // namespace

std::optional<Summary> score_of(const ResultSet& run) {
  // Scores from different releases are compared, so this list never changes.
  constexpr std::pair<std::string_view, u64> kCasesAndSamples[] = {
      {"wide, batch 128, size 50", 1'000'000},
      {"wide, batch 1024, size 50", 1'000'000},
      {"wide, batch 8192, size 50", 1'000'000},
      {"dlrm, batch 2048, size 64", 524'288},
      {"lookup, batch 2048, size 64", 65'536},
      {"tabular, batch 1024", 5'000'000},
      {"cnn, batch 128", 60'000}};
  std::vector<Interval> speeds;
  bool disturbed = false;
  for (const auto& wanted : kCasesAndSamples) {
    const auto found = std::ranges::find_if(run.results, [&](const Result& result) {
      return result.timed() && result.spec.samples == wanted.second &&
             describe(result.spec) == wanted.first;
    });
    if (found == run.results.end()) return {};
    const double thousands = static_cast<double>(found->spec.batch_size) / 1000;
    speeds.push_back(ratio_of({thousands, thousands, thousands}, step_of(*found)));
    disturbed = disturbed || found->disturbed;
  }
  return Summary{geometric_mean(speeds), speeds.size(), disturbed};
}

std::string score_text(const ResultSet& run) {
  const std::optional<Summary> score = score_of(run);
  if (!score) return "";
  const double value = score->mean.value;
  return with_spread(as_figure(value, value < 100 ? 1 : 0), value, score->mean.margin()) +
         (score->disturbed ? ", disturbed" : "");
}

TextTable score_table(const std::vector<ResultSet>& runs) {
  std::vector<std::pair<double, const ResultSet*>> scored;
  for (const ResultSet& run : runs) {
    if (const auto score = score_of(run)) scored.emplace_back(-score->mean.value, &run);
  }
  std::ranges::sort(scored);
  TextTable table{.header = {"result set", "memory", "overall score"}};
  for (const auto& [score, run] : scored)
    table.rows.push_back({run->name, memory_text(*run), score_text(*run)});
  return table;
}

std::optional<Summary> mean_speed(const ResultSet& run, const ResultSet& baseline) {
  for (const bool training_only : {true, false}) {
    std::vector<Interval> speeds;
    bool disturbed = false;
    bool adjusted = false;
    for (const Result& ours : run.results) {
      const Result* theirs = baseline.find(ours);
      if (!ours.timed() || theirs == nullptr || (training_only && !ours.epoch_seconds)) continue;
      speeds.push_back(speed_of(ours, *theirs));
      disturbed = disturbed || ours.disturbed || theirs->disturbed;
      adjusted = adjusted || speeds.back() != measured_speed(ours, *theirs);
    }
    if (!speeds.empty()) return Summary{geometric_mean(speeds), speeds.size(), disturbed, adjusted};
  }
  return {};
}

std::string speed_verdict(const std::vector<ResultSet>& runs) {
  const ResultSet* first = fastest_of(runs, nullptr);
  if (first == nullptr) return "No case was timed.";
  const ResultSet* second = fastest_of(runs, first);
  if (second == nullptr) return lone_verdict(*first);
  const Summary lead = mean_speed(*first, *second).value_or(Summary());
  const std::string basis = fmt::format(
      "on {} that both timed{}{}",
      lead.cases == 1 ? "the one case" : fmt::format("the geometric mean of {} cases", lead.cases),
      lead.adjusted ? ", adjusted for drift" : "",
      lead.disturbed ? ", though the measuring was disturbed" : "");
  if (!lead.mean.is_difference()) {
    return fmt::format("{} and {} are within the noise of each other, at {} {}.", first->name,
                       second->name, factor_text(lead.mean), basis);
  }
  return fmt::format("{} is the fastest, at {} the speed of {}, {}.", first->name,
                     factor_text(lead.mean), second->name, basis);
}

}  // namespace weft::bench
