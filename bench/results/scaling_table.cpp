#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "weft/bench/scaling.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft::bench {
namespace {

/// Two trainings side by side would do twice the work, so a second worker has to come near that.
std::string verdict_on(const Result& two) {
  constexpr double kWorthwhile = 1.5;
  const std::string second = two.gpu ? "A second card" : "A second worker";
  const double low = two.speedup_low.value_or(0);
  const double high = two.speedup_high.value_or(HUGE_VAL);
  if (two.oversubscribed || two.disturbed) return second + " cannot be judged by this run";
  if (low >= kWorthwhile) return second + " pays";
  if (high <= kTieFactor) return second + " gains nothing";
  if (high < kWorthwhile)
    return second + " gains little, and would do more on a training of its own";
  return second + " may or may not pay";
}

std::string describe_links(const Result& result) {
  std::vector<std::string> pairs;
  for (u64 second = 1; pairs.size() < result.pair_bytes_per_second.size(); ++second) {
    for (u64 first = 0; first < second && pairs.size() < result.pair_bytes_per_second.size();
         ++first) {
      pairs.push_back(fmt::format("{} and {}: {}", first, second,
                                  with_prefix(result.pair_bytes_per_second[pairs.size()], "B/s")));
    }
  }
  return fmt::format("Measured each way at once between ranks {}.{}", fmt::join(pairs, "; "),
                     result.transport.empty() ? "" : " Data goes " + result.transport + ".");
}

}  // namespace

std::vector<std::string> scaling_verdicts(const std::vector<Result>& results) {
  std::vector<std::string> lines;
  for (const Result& two : results) {
    if (two.spec.ranks != 2 || two.spec.servers > 0 || !two.speedup) continue;
    const double exchanging =
        two.communication_seconds.value_or(0) + two.waiting_seconds.value_or(0);
    const double step = exchanging + two.compute_seconds.value_or(0);
    lines.push_back(fmt::format(
        "{} for {}: {}{}.", verdict_on(two), describe(for_each_worker(two.spec)),
        factor_text(two.speedup, two.speedup_low, two.speedup_high),
        step > 0 ? ", with " + as_percent(exchanging / step) + " of a step in exchanges" : ""));
  }
  return lines;
}

TextTable scaling_table(const std::vector<Result>& results) {
  TextTable table{.header = {"case for each worker", "strategy", "ranks", "samples/s", "speed-up",
                             "efficiency", "compute", "communication", "waiting", "worker sends",
                             "server sends", "tables held", "check"},
                  .text_columns = 2,
                  .ends_with_text = true};
  const auto cell = [](Figure figure, std::string (*format)(double)) {
    return figure ? format(*figure) : "";
  };
  const auto as_bytes = [](double bytes) { return with_prefix(bytes, "B"); };
  for (const Result& result : results) {
    if (result.spec.ranks == 0) continue;
    const double rate = result.samples_per_second.value_or(0);
    const Interval step = step_of(result);
    table.rows.push_back(
        {describe(for_each_worker(result.spec)), describe_strategy(result.spec),
         fmt::format("{}{}", result.oversubscribed ? "*" : "", result.spec.ranks),
         rate > 0 ? with_spread(with_prefix(rate), step.value, step.margin()) : "",
         factor_text(result.speedup, result.speedup_low, result.speedup_high),
         cell(result.efficiency, as_percent), cell(result.compute_seconds, as_duration),
         cell(result.communication_seconds, as_duration), cell(result.waiting_seconds, as_duration),
         cell(result.bytes_sent, as_bytes), cell(result.server_bytes_sent, as_bytes),
         cell(result.table_share, as_percent), result.timed() ? "verified" : result.status});
    for (const std::string& mark : marks_of(result)) table.rows.back().back() += ", " + mark;
  }
  return table.pruned();
}

std::vector<std::string> scaling_notes(const std::vector<Result>& results) {
  std::vector<std::string> notes = scaling_verdicts(results);
  const auto pairs = [](const Result& result) { return result.pair_bytes_per_second.size(); };
  if (const auto most = std::ranges::max_element(results, {}, pairs);
      most != results.end() && pairs(*most) > 0)
    notes.push_back(printable(describe_links(*most)));
  notes.insert(
      notes.end(),
      {"Speed-up is against one rank with one worker's batch; efficiency divides it by the "
       "ranks, servers included.",
       "Times and bytes are for one step of the mean worker, in separate steps where nothing "
       "overlaps. Tables held is the most on any rank."});
  if (std::ranges::any_of(results, &Result::oversubscribed))
    notes.emplace_back("* More threads than cores: ranks took turns, so this shows no scaling.");
  std::ranges::move(results_notes(results), std::back_inserter(notes));
  return notes;
}

Case for_each_worker(Case spec) {
  spec.batch_size /= workers_of(spec);
  spec.ranks = spec.servers = 0;
  spec.strategy.clear();
  return spec;
}

std::string describe_strategy(const Case& spec) {
  if (spec.strategy.empty()) return "one process";
  return spec.servers > 1 ? fmt::format("{} ×{}", spec.strategy, spec.servers) : spec.strategy;
}

}  // namespace weft::bench
