#include <fmt/core.h>

#include <algorithm>

#include "weft/bench/report/sections.h"
#include "weft/bench/results/curves.h"
#include "weft/support/chart.h"
#include "weft/support/html.h"

namespace weft::bench {
namespace {

std::string size_chart(const ReportInput& input, const CurveSet& set, u64 Case::*size,
                       const std::string& size_name) {
  const bool trains = set.shared.mode == "train" && set.shared.samples > 0;
  const double samples = trains ? static_cast<double>(set.shared.samples) : 1;
  Chart chart{.x = {size_name, Chart::Scale::measured},
              .y = {trains ? fmt::format("time for an epoch of {} samples", with_prefix(samples))
                    : set.shared.mode == kQualityMode ? "time to quality"
                                                      : "time for each sample",
                    Chart::Scale::logarithmic, as_duration}};
  for (const CurveSet::Curve& curve : set.curves) {
    Chart::Series series{curve.run->name, input.colour_of(curve.run->name)};
    for (const Result* result : curve.points) {
      const Interval time =
          step_of(*result).times(samples / std::max<u64>(result->spec.samples_in_step(), 1));
      series.points.push_back({static_cast<double>(result->spec.*size), time.value,
                               time.margin().value_or(0),
                               describe(result->spec) + ": " + duration_text(time)});
    }
    chart.series.push_back(std::move(series));
  }
  return chart_html(std::move(chart));
}

std::string roofline_chart(const ResultSet& run, std::vector<std::string>& workloads) {
  const double peak = run.highest(&Result::peak_flops_per_second);
  const double bandwidth = run.highest(&Result::peak_bytes_per_second);
  if (peak <= 0 || bandwidth <= 0) return "";
  Chart chart{.x = {"FLOP for each byte"}, .y = {"FLOP/s"}};
  const double ridge = peak / bandwidth;
  double least = ridge / 4;
  double most = ridge * 4;
  for (const Result& result : run.results) {
    const double flops = result.flops_per_second.value_or(0);
    const double bytes = result.bytes_per_second.value_or(0);
    const std::string& name = result.spec.workload;
    if (!result.timed() || flops <= 0 || bytes <= 0 || name == "launch") continue;
    auto series = std::ranges::find(chart.series, name, &Chart::Series::name);
    if (series == chart.series.end()) {
      if (std::ranges::count(workloads, name) == 0) workloads.push_back(name);
      const std::size_t colour = std::ranges::find(workloads, name) - workloads.begin();
      series = chart.series.insert(series, {name, colour, {}, Chart::Line::none});
    }
    series->points.push_back(
        {flops / bytes, flops, 0, describe(result.spec) + ": " + with_prefix(flops, "FLOP/s")});
    least = std::min(least, flops / bytes / 1.2);
    most = std::max(most, flops / bytes * 1.2);
  }
  if (chart.series.empty()) return "";
  chart.series.insert(chart.series.begin(),
                      {"measured ceiling",
                       Chart::kGrey,
                       {{least, least * bandwidth}, {ridge, peak}, {most, peak}}});
  return html::card(run.name, chart_html(std::move(chart)));
}

}  // namespace

std::string sizes_section(const ReportInput& input) {
  std::string all;
  for (const CurveSet& set : curves_along(input.runs, &Case::batch_size)) {
    all +=
        html::card(describe(set.shared), size_chart(input, set, &Case::batch_size, "batch size") +
                                             html::list(overtakings(set)));
  }
  for (const CurveSet& set : curves_along(input.runs, &Case::embedding_size))
    all += html::card(describe(set.shared),
                      size_chart(input, set, &Case::embedding_size, "embedding size"));
  if (all.empty()) return "";
  return html::note(
             "Lower is faster. Bars show the 95% confidence interval. An epoch's time is derived "
             "from the timed steps.") +
         html::cards(all);
}

std::string roofline_section(const ReportInput& input) {
  std::string all;
  std::vector<std::string> workloads;
  for (const ResultSet& run : input.runs) all += roofline_chart(run, workloads);
  if (all.empty()) return "";
  return html::note(
             "Each point is a whole step. Under the slope, memory bandwidth is the limit; "
             "under the flat part, peak FLOP/s. Work that stays in the caches can rise above "
             "the slope.") +
         html::cards(all);
}

}  // namespace weft::bench
