#include "weft/bench/results/describe.h"

#include <algorithm>

#include "weft/support/fail.h"

namespace weft::bench {
namespace {

std::string rate_cell(Figure rate, std::string_view unit) {
  return rate.value_or(0) > 0 ? with_prefix(rate.value_or(0), unit) : "";
}

std::string accuracy_cell(const Result& result) {
  if (!result.test_accuracy) return "";
  return fmt::format("{:.2f}% after {:.2f} epochs", 100 * *result.test_accuracy,
                     result.epochs.value_or(0));
}

std::string duration_cell(Figure seconds, Figure sd = {}) {
  return seconds ? with_spread(as_duration(*seconds), *seconds, sd) : "";
}

}  // namespace

std::string describe(const Case& spec) {
  std::string text = spec.workload;
  if (!spec.mode.empty() && spec.mode != "train") text += " " + spec.mode;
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
  if (spec.ranks > 0) text += fmt::format(", {} rank{}", spec.ranks, spec.ranks > 1 ? "s" : "");
  if (!spec.strategy.empty()) text += " by " + spec.strategy;
  if (spec.servers > 1) text += fmt::format(" ×{}", spec.servers);
  return text;
}

TextTable results_table(const std::vector<Result>& results) {
  TextTable table{.header = {"case", "device", "threads", "samples/s", "step", "epoch (derived)",
                             "p50", "p99", "FLOP/s", "of FMA peak", "bandwidth", "memory",
                             "launches", "device idle", "last loss", "test accuracy", "check"},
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
           duration_cell(result.step_seconds, result.step_seconds_sd),
           duration_cell(result.epoch_seconds), duration_cell(result.p50_seconds),
           duration_cell(result.p99_seconds), rate_cell(result.flops_per_second, "FLOP/s"),
           result.share_of_peak ? as_percent(result.share_of_peak.value_or(0)) : "",
           rate_cell(result.bytes_per_second, "B/s"), format_bytes(result.peak_memory_bytes),
           rate_cell(result.launches_per_step, ""),
           result.device_idle_share ? as_percent(result.device_idle_share.value_or(0)) : "",
           precisions_vary && result.last_loss ? fmt::format("{:.5f}", *result.last_loss) : "",
           accuracy_cell(result)});
    }
    row.resize(table.header.size());
    row.back() = result.timed() ? "verified" : result.status;
    if (result.timed() && result.host_bound) row.back() += ", host-bound";
    std::ranges::replace(row.back(), '_', ' ');
  }
  return table;
}

}  // namespace weft::bench
