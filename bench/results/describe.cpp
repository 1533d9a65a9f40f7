#include "weft/bench/results/describe.h"

#include <algorithm>

#include "weft/support/fail.h"

namespace weft::bench {
namespace {

constexpr std::string_view kHostBoundNote =
    "Host-bound: the device waited on its host for a fifth of each step or more, so that result "
    "understates the device.";
constexpr std::string_view kDisturbedNote =
    "Disturbed: other work, a hypervisor or throttling slowed half of the rounds or more, so that "
    "result understates the device. Run it again when the machine is quiet.";

std::string rate_cell(Figure rate, std::string_view unit) {
  return rate.value_or(0) > 0 ? with_prefix(rate.value_or(0), unit) : "";
}

std::string accuracy_cell(const Result& result) {
  if (!result.test_accuracy) return "";
  return fmt::format("{:.2f}% after {:.2f} epochs", 100 * *result.test_accuracy,
                     result.epochs.value_or(0));
}

std::string duration_cell(Figure seconds) { return seconds ? as_duration(*seconds) : ""; }

std::string quality_cell(const Result& result) {
  if (!result.quality_seconds) return "";
  return fmt::format("{} ({} samples)", duration_text(step_of(result)),
                     with_prefix(result.quality_samples.value_or(0)));
}

std::string energy_cell(Figure joules) {
  if (!joules) return "";
  std::string text = as_duration(*joules);
  text.back() = 'J';
  return text;
}

}  // namespace

std::string describe(const Case& spec) {
  std::string text = spec.workload;
  if (spec.target_loss > 0) {
    text += fmt::format(" to loss {:g}", spec.target_loss);
  } else if (!spec.mode.empty() && spec.mode != "train") {
    text += " " + spec.mode;
  }
  if (!spec.shape.empty()) text += " " + spec.shape;
  if (!spec.shape.empty() && spec.shape.find('x') == std::string::npos) text += " MiB";
  if (spec.batch_size > 0) text += fmt::format(", batch {}", spec.batch_size);
  if (spec.embedding_size > 0) text += fmt::format(", size {}", spec.embedding_size);
  if (spec.ids == "uniform") text += ", uniform ids";
  if (spec.table_scale > 0 && spec.table_scale != 1)
    text += fmt::format(", tables ×{:g}", spec.table_scale);
  if (spec.seed != 0) text += fmt::format(", seed {}", spec.seed);
  if (!spec.precision.empty() && spec.precision != "fp32") text += ", " + spec.precision;
  if (!spec.table_precision.empty()) text += ", " + spec.table_precision + " tables";
  if (spec.jobs > 1) text += fmt::format(", {} at once", spec.jobs);
  if (spec.ranks > 0) text += fmt::format(", {} rank{}", spec.ranks, spec.ranks > 1 ? "s" : "");
  if (!spec.strategy.empty()) text += " by " + spec.strategy;
  if (spec.servers > 1) text += fmt::format(" ×{}", spec.servers);
  return text;
}

std::string duration_text(const Interval& seconds) {
  return with_spread(as_duration(seconds.value), seconds.value, seconds.margin());
}

std::string factor_text(const Interval& ratio) {
  const auto figure = [](double value) {
    const std::string text = as_factor(value);
    return text.substr(0, text.rfind("×"));
  };
  if (!ratio.bounded()) return as_factor(ratio.value);
  return fmt::format("{} ({}–{})", as_factor(ratio.value), figure(ratio.low), figure(ratio.high));
}

std::string factor_text(Figure ratio, Figure low, Figure high) {
  return ratio ? factor_text({*ratio, low.value_or(0), high.value_or(HUGE_VAL)}) : "";
}

std::string sustained_text(const Result& result) {
  std::vector<std::string> facts{
      factor_text(result.sustained_speed, result.sustained_speed_low, result.sustained_speed_high) +
      " its earlier speed"};
  if (result.sustained_clock_mhz)
    facts.push_back(fmt::format("{:.0f} MHz", *result.sustained_clock_mhz));
  if (result.sustained_celsius)
    facts.push_back(fmt::format("{:.0f} °C", *result.sustained_celsius));
  if (result.sustained_throttled) facts.emplace_back("throttled");
  return listed(facts);
}

std::vector<std::string> marks_of(const Result& result) {
  std::vector<std::string> marks;
  if (result.disturbed) marks.emplace_back("disturbed");
  if (result.host_bound) marks.emplace_back("host-bound");
  return marks;
}

std::vector<std::string> mark_notes(const std::vector<const Result*>& results) {
  std::vector<std::string> notes;
  if (std::ranges::any_of(results, &Result::disturbed)) notes.emplace_back(kDisturbedNote);
  if (std::ranges::any_of(results, &Result::host_bound)) notes.emplace_back(kHostBoundNote);
  return notes;
}

std::vector<std::string> results_notes(const std::vector<Result>& results) {
  std::vector<std::string> notes;
  std::vector<const Result*> all;
  u64 left_out = 0;
  for (const Result& result : results) {
    all.push_back(&result);
    if (!result.disturbed) left_out += result.disturbed_runs;
    if (!result.sustained_speed) continue;
    notes.push_back(fmt::format("After {:g} s of {}, {} ran at {}.", result.spec.sustained,
                                describe(result.spec), result.device_id(), sustained_text(result)));
  }
  if (left_out > 0) notes.push_back("Left out as disturbed: " + counted(left_out, "round") + ".");
  std::ranges::move(mark_notes(all), std::back_inserter(notes));
  return notes;
}

TextTable results_table(const std::vector<Result>& results) {
  TextTable table{
      .header = {"case", "device", "threads", "samples/s", "step", "time to quality",
                 "epoch (derived)", "p50", "p99", "FLOP/s", "of FMA peak", "bandwidth", "memory",
                 "energy/sample", "launches", "device idle", "last loss", "test accuracy", "check"},
      .text_columns = 2,
      .ends_with_text = true};
  const bool threads_vary = std::ranges::any_of(
      results, [&](const Result& other) { return other.spec.threads != results[0].spec.threads; });
  const bool precisions_vary = std::ranges::any_of(results, [&](const Result& other) {
    return other.spec.precision != results[0].spec.precision;
  });
  for (const Result& result : results) {
    std::vector<std::string>& row = table.rows.emplace_back();
    row = {describe(result.spec), result.device_id(),
           threads_vary ? std::to_string(result.spec.threads) : ""};
    if (result.timed()) {
      row.insert(
          row.end(),
          {rate_cell(result.samples_per_second, ""),
           result.quality_seconds ? "" : duration_text(step_of(result)), quality_cell(result),
           duration_cell(result.epoch_seconds), duration_cell(result.p50_seconds),
           duration_cell(result.p99_seconds), rate_cell(result.flops_per_second, "FLOP/s"),
           result.share_of_peak ? as_percent(result.share_of_peak.value_or(0)) : "",
           rate_cell(result.bytes_per_second, "B/s"), format_bytes(result.peak_memory_bytes),
           energy_cell(result.joules_per_sample), rate_cell(result.launches_per_step, ""),
           result.device_idle_share ? as_percent(result.device_idle_share.value_or(0)) : "",
           precisions_vary && result.last_loss ? fmt::format("{:.5f}", *result.last_loss) : "",
           accuracy_cell(result)});
    }
    row.resize(table.header.size());
    row.back() = result.timed() ? "verified" : result.status;
    for (const std::string& mark : marks_of(result)) row.back() += ", " + mark;
    std::ranges::replace(row.back(), '_', ' ');
  }
  return table;
}

}  // namespace weft::bench
