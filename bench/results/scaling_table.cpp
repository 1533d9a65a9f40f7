#include <algorithm>

#include "weft/bench/scaling.h"
#include "weft/support/fail.h"

namespace weft::bench {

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
  std::vector<std::string> notes{
      "Speed-up is against one process with one worker's batch; efficiency divides it by the "
      "ranks, servers included.",
      "Times and bytes are for one step of the mean worker, in separate steps where nothing "
      "overlaps. Tables held is the most on any rank."};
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
