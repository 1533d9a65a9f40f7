#include <fmt/core.h>

#include <algorithm>

#include "weft/bench/report/sections.h"
#include "weft/bench/scaling.h"
#include "weft/support/chart.h"
#include "weft/support/html.h"

namespace weft::bench {
namespace {

/// A line for each strategy, from the one process that all start at.
std::string speedup_chart(const std::vector<Result>& results, const Case& work) {
  Chart chart{.x = {"ranks", Chart::Scale::measured},
              .y = {"speed-up", Chart::Scale::logarithmic, as_factor}};
  double most = 1;
  for (const Result& result : results) {
    if (result.spec.ranks < 2 || !result.speedup || for_each_worker(result.spec) != work) continue;
    const std::string name = describe_strategy(result.spec);
    auto series = std::ranges::find(chart.series, name, &Chart::Series::name);
    if (series == chart.series.end())
      series = chart.series.insert(series, {name, chart.series.size(), {{1, 1}}});
    const auto ranks = static_cast<double>(result.spec.ranks);
    series->points.push_back(
        {ranks, *result.speedup, 0,
         fmt::format("{}: {}{}", describe(result.spec), as_factor(*result.speedup),
                     result.oversubscribed ? ", more threads than cores" : "")});
    most = std::max(most, ranks);
  }
  if (chart.series.empty()) return "";
  chart.series.push_back({"ideal", Chart::kGrey, {{1, 1}, {most, most}}, Chart::Line::dashed});
  return html::card(describe(work) + " for each worker", chart_html(std::move(chart)));
}

}  // namespace

std::string scaling_section(const ReportInput& input) {
  std::string section;
  for (const ResultSet& run : input.runs) {
    const TextTable table = scaling_table(run.results);
    if (table.rows.empty()) continue;
    std::string charts;
    for (const Result& result : run.results) {
      if (result.spec.ranks == 1)
        charts += speedup_chart(run.results, for_each_worker(result.spec));
    }
    section +=
        html::element("h3", "", html::escaped(run.name)) + html::cards(charts) + html::table(table);
    for (const std::string& note : scaling_notes(run.results)) section += html::note(note);
  }
  return section;
}

}  // namespace weft::bench
