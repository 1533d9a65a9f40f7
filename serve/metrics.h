#pragma once

#include <array>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "weft/runtime/base.h"

namespace weft::serve {

/// `name="value"`, escaped for Prometheus.
std::string label(std::string_view name, std::string_view value);

/// What /metrics shows. Many threads may use it at once.
class ServerMetrics {
 public:
  enum Counter { requests, rows, batches, unseen_ids, reloads };

  void count(Counter counter, const std::string& labels, u64 more = 1);
  void time(const std::string& labels, double seconds);
  std::string text() const;

 private:
  static constexpr std::array kBounds{1e-4,  2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01,
                                      0.025, 0.05,   0.1,  0.25, 1.0,    10.0};
  struct Histogram {
    std::array<u64, kBounds.size() + 1> counts{};
    double sum = 0;
  };

  mutable std::mutex mutex_;
  std::array<std::map<std::string, u64>, reloads + 1> counts_;
  std::map<std::string, Histogram> latencies_;
};

}  // namespace weft::serve
