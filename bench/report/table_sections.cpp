#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "weft/bench/profile/device_idle.h"
#include "weft/bench/profile/profile.h"
#include "weft/bench/report/sections.h"
#include "weft/bench/results/verdict.h"
#include "weft/support/html.h"

namespace weft::bench {
namespace {

std::string device_facts(const ResultSet& run) {
  const Result& first = run.results.front();
  std::string facts;
  const auto add = [&](std::string_view name, const std::string& text) {
    if (!text.empty())
      facts += html::element("dt", "", name) + html::element("dd", "", html::escaped(text));
  };
  const auto add_highest = [&](std::string_view name, Figure Result::*figure, double factor,
                               std::string_view unit) {
    if (const double value = run.highest(figure); value > 0)
      add(name, with_prefix(value * factor, unit));
  };
  add("Overall score", score_text(run));
  add("Memory", memory_text(run));
  std::map<std::string, double> peaks;
  for (const Result& result : run.results) {
    double& peak = peaks[result.spec.precision];
    peak = std::max(peak, result.peak_flops_per_second.value_or(0));
  }
  for (const auto& [precision, peak] : peaks) {
    if (peak > 0) add("Peak in " + html::escaped(precision), with_prefix(peak, "FLOP/s"));
  }
  add_highest("Copy", &Result::peak_bytes_per_second, 1, "B/s");
  add_highest("Core clock", &Result::core_clock_mhz, 1e6, "Hz");
  add_highest("Memory clock", &Result::memory_clock_mhz, 1e6, "Hz");
  add_highest("Power", &Result::power_watts, 1, "W");
  for (const Result& result : run.results) {
    if (!result.sustained_speed) continue;
    add(fmt::format("After {:g} s", result.spec.sustained), sustained_text(result));
  }
  add("Host", fmt::format("{}, threads: {}", first.host_cpu, first.spec.threads));
  add("Driver", first.driver);
  add("Libraries", first.libraries);
  add("GEMM", first.gemm);
  add("Weft", first.weft_version + " " + first.commit);
  add("Date", first.date.substr(0, 10));
  return html::element("dl", "", facts);
}

/// A bar for each run, as long as its speed.
std::string work_bars(const ReportInput& input, const Comparison::Work& work) {
  std::string rows = html::element("h4", "", html::escaped(input.comparison.name_of(work)));
  for (const Comparison::Entry& entry : work.entries) {
    const double seconds = step_of(*entry.result).value;
    const u64 samples = work.spec.samples_in_step();
    std::string speed = entry.within_noise() ? "≈ " : "";
    if (entry.speed) speed += factor_text(*entry.speed);
    if (entry.adjusted_speed) speed += ", adjusted " + as_factor(entry.adjusted_speed->value);
    for (const std::string& mark : marks_of(*entry.result)) speed += ", " + mark;
    const double share = step_of(*work.entries[0].result).value / seconds;
    rows += html::element("span", "track", html::bar(input.colour_of(entry.run), share, entry.run));
    rows += html::element(
        "span", "", samples > 0 ? with_prefix(samples / seconds) + "/s" : as_duration(seconds));
    rows += html::element("span", "", speed);
  }
  return rows;
}

std::string profile_card(const ResultSet& run, const Result& result, const Profile& profile) {
  std::string bars;
  std::string legend;
  std::size_t colour = 0;
  for (const auto& [name, share] : named_shares(profile)) {
    const std::string text = fmt::format("{} {}", name, as_percent(share));
    if (share >= 0.001) {
      bars += html::bar(colour, share, text);
      legend += html::keyed(colour, text);
    }
    ++colour;
  }
  const TextTable ops = profile_table(profile);
  std::vector<std::string> facts = profile_notes(profile);
  if (result.device_idle_share) facts.push_back(queue_text(result));
  return html::card(describe(result.spec) + " on " + run.name,
                    html::element("div", "track", bars) + html::element("div", "legend", legend) +
                        html::note(profile.verdict) + html::list(facts) +
                        html::folded("Each op", html::table(ops)));
}

}  // namespace

std::string devices_section(const ReportInput& input) {
  std::string all;
  for (const ResultSet& run : input.runs) {
    const std::string title = html::keyed(input.colour_of(run.name), run.name);
    all += html::element("div", "card", html::element("h3", "", title) + device_facts(run));
  }
  return html::cards(all);
}

std::string comparison_section(const ReportInput& input) {
  const Comparison& comparison = input.comparison;
  std::vector<std::pair<std::string, std::string>> groups;
  for (const Comparison::Work& work : comparison.works) {
    const std::string title = describe({.workload = work.spec.workload, .mode = work.spec.mode});
    auto group = std::ranges::find(groups, title, &decltype(groups)::value_type::first);
    if (group == groups.end()) group = groups.insert(group, {title, ""});
    group->second += work_bars(input, work);
  }
  std::string all;
  for (const auto& [title, bars] : groups)
    all += html::card(title, html::element("div", "bars", bars));
  std::string legend;
  for (const ResultSet& run : input.runs)
    legend += html::keyed(input.colour_of(run.name), run.name);
  const std::string unranked = comparison.not_ranked.empty()
                                   ? ""
                                   : html::card("Not ranked", html::list(comparison.not_ranked));
  return html::note(fmt::format(
             "Samples a second or a time, and the speed as a multiple of {}, with its 95% "
             "confidence interval. Longer is faster, and ≈ marks a difference within the noise. {}",
             comparison.baseline, fmt::join(comparison.notes(), " "))) +
         html::element("div", "legend", legend) + html::element("div", "columns", all) + unranked;
}

std::string profile_section(const ReportInput& input) {
  std::string all;
  for (const ResultSet& run : input.runs) {
    for (const Result& result : run.results) {
      if (result.timed() && result.profile) all += profile_card(run, result, *result.profile);
    }
  }
  return html::cards(all);
}

std::string clocks_section(const ReportInput& input) {
  return html::table(clock_table(input.comparison));
}

std::string results_section(const ReportInput& input) {
  std::string all;
  for (const ResultSet& run : input.runs) {
    all += html::folded(
        run.name, html::table(results_table(run.results)) + html::list(results_notes(run.results)));
  }
  return all;
}

}  // namespace weft::bench
