#include "weft/serve/metrics.h"

#include <fmt/core.h>

#include <algorithm>

#include "weft/support/text.h"

namespace weft::serve {

std::string label(std::string_view name, std::string_view value) {
  std::string text = std::string(name) + "=\"";
  for (const char c : escaped(value)) text.append(c == '"' || c == '\\' ? 1 : 0, '\\') += c;
  return text + '"';
}

void ServerMetrics::count(Counter counter, const std::string& labels, u64 more) {
  const std::lock_guard lock(mutex_);
  counts_[counter][labels] += more;
}

void ServerMetrics::time(const std::string& labels, double seconds) {
  const std::lock_guard lock(mutex_);
  Histogram& histogram = latencies_[labels];
  ++histogram.counts[std::ranges::lower_bound(kBounds, seconds) - kBounds.begin()];
  histogram.sum += seconds;
}

std::string ServerMetrics::text() const {
  constexpr std::pair<const char*, const char*> kCounters[] = {
      {"weft_requests_total", "Requests, by their status."},
      {"weft_rows_total", "Rows that were answered."},
      {"weft_batches_total", "Groups of requests that were answered together."},
      {"weft_unseen_ids_total", "Ids that the model has no embedding for."},
      {"weft_reloads_total", "Changes of a model's file."}};
  constexpr const char* kLatency = "weft_request_duration_seconds";
  const std::lock_guard lock(mutex_);
  std::string text;
  for (u64 index = 0; const auto& [name, help] : kCounters) {
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} counter\n", name, help);
    for (const auto& [labels, count] : counts_[index++])
      text += fmt::format("{}{{{}}} {}\n", name, labels, count);
  }
  text += fmt::format(
      "# HELP {0} From a request's last byte to its answer.\n# TYPE {0} histogram\n", kLatency);
  for (const auto& [labels, histogram] : latencies_) {
    u64 total = 0;
    for (u64 index = 0; index <= kBounds.size(); ++index) {
      text += fmt::format("{}_bucket{{{},le=\"{}\"}} {}\n", kLatency, labels,
                          index < kBounds.size() ? fmt::format("{}", kBounds[index]) : "+Inf",
                          total += histogram.counts[index]);
    }
    text += fmt::format("{0}_sum{{{1}}} {2}\n{0}_count{{{1}}} {3}\n", kLatency, labels,
                        histogram.sum, total);
  }
  return text;
}

}  // namespace weft::serve
