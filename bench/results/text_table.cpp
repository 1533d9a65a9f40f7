#include "weft/bench/results/text_table.h"

#include <algorithm>
#include <cmath>

#include "weft/support/fail.h"

namespace weft::bench {
namespace {

std::size_t shown_width(std::string_view text) {
  return std::ranges::count_if(text, [](char c) { return (c & 0xc0) != 0x80; });
}

std::string three_digits(double value) {
  const double size = std::abs(value);
  if (size < 0.9995) return fmt::format("{:.3g}", value);
  return fmt::format("{:.{}f}", value, size < 9.995 ? 2 : size < 99.95 ? 1 : 0);
}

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

Table Table::pruned() const {
  Table kept{.rows = std::vector<std::vector<std::string>>(rows.size()), .text_columns = 0};
  for (std::size_t column = 0; column < header.size(); ++column) {
    const auto fills = [&](const auto& row) { return column < row.size() && !row[column].empty(); };
    if (std::ranges::none_of(rows, fills)) continue;
    kept.header.push_back(header[column]);
    for (std::size_t row = 0; row < rows.size(); ++row)
      kept.rows[row].push_back(fills(rows[row]) ? rows[row][column] : "");
    if (column < text_columns) ++kept.text_columns;
    kept.ends_with_text = is_text(column);
  }
  return kept;
}

std::string to_text(const Table& table) {
  Table shown = table.pruned();
  shown.rows.insert(shown.rows.begin(), shown.header);
  std::vector<std::size_t> widths(shown.header.size());
  for (const auto& row : shown.rows) {
    for (std::size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], shown_width(row[i]));
  }
  std::string text;
  for (const auto& row : shown.rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - shown_width(row[i]), ' ');
      line += (shown.is_text(i) ? row[i] + padding : padding + row[i]) + "  ";
    }
    text += printable(line.erase(line.find_last_not_of(' ') + 1)) + "\n";
  }
  return text;
}

std::string printable(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return c < 0x20 || c == 0x7f; }, ' ');
  return text;
}

std::string with_prefix(double value, std::string_view unit) {
  const char* prefix = " kMGTPE";
  for (; std::abs(value) >= 999.5 && prefix[1] != '\0'; value /= 1000) ++prefix;
  return fmt::format("{}{}{}{}", three_digits(value), unit.empty() ? "" : " ",
                     std::string_view(prefix, *prefix == ' ' ? 0 : 1), unit);
}

std::string as_duration(double seconds) {
  if (seconds >= 0.9995 || seconds == 0) return three_digits(seconds) + " s";
  if (seconds >= 0.9995e-3) return three_digits(seconds * 1e3) + " ms";
  if (seconds >= 0.9995e-6) return three_digits(seconds * 1e6) + " µs";
  return three_digits(seconds * 1e9) + " ns";
}

std::string as_percent(double share) {
  return fmt::format("{:.{}f}%", 100 * share, std::abs(share) < 0.0995 ? 1 : 0);
}

std::string as_factor(double factor) {
  return (factor < 0.9995 ? fmt::format("{:#.2g}", factor) : three_digits(factor)) + "×";
}

std::string with_spread(const std::string& text, double mean, Figure sd) {
  return sd ? fmt::format("{} ± {:>4}", text, as_percent(*sd / mean)) : text;
}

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
  if (spec.ranks > 0) text += fmt::format(", {} rank{}", spec.ranks, spec.ranks > 1 ? "s" : "");
  if (!spec.strategy.empty()) text += " by " + spec.strategy;
  if (spec.servers > 1) text += fmt::format(" ×{}", spec.servers);
  return text;
}

Table results_table(const std::vector<Result>& results) {
  Table table{.header = {"case", "device", "threads", "samples/s", "step", "epoch (derived)", "p50",
                         "p99", "FLOP/s", "of FMA peak", "bandwidth", "memory", "last loss",
                         "test accuracy", "check"},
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
           precisions_vary && result.last_loss ? fmt::format("{:.5f}", *result.last_loss) : "",
           accuracy_cell(result)});
    }
    row.resize(table.header.size());
    row.back() = result.timed() ? "verified" : result.status;
    std::ranges::replace(row.back(), '_', ' ');
  }
  return table;
}

}  // namespace weft::bench
