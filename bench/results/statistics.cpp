#include "weft/bench/results/statistics.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "weft/support/fail.h"

namespace weft::bench {

Spread trimmed_spread(std::vector<double> values) {
  require(!values.empty(), "statistics: there are no values");
  std::ranges::sort(values);
  const std::size_t dropped = values.size() >= 4 ? 1 : 0;
  const auto kept = std::span(values).subspan(dropped, values.size() - 2 * dropped);
  const auto count = static_cast<double>(kept.size());
  Spread spread;
  for (const double value : kept) spread.mean += value / count;
  double squares = 0;
  for (const double value : kept) squares += (value - spread.mean) * (value - spread.mean);
  if (count > 1) spread.sd = std::sqrt(squares / (count - 1));
  return spread;
}

double percentile(std::vector<double> values, double share) {
  require(!values.empty(), "statistics: there are no values");
  const auto rank = static_cast<std::size_t>(std::ceil(share * static_cast<double>(values.size())));
  const auto place = values.begin() + (std::clamp<std::size_t>(rank, 1, values.size()) - 1);
  std::ranges::nth_element(values, place);
  return *place;
}

bool within_noise(Spread a, Spread b) {
  return std::abs(a.mean - b.mean) <= 2 * std::hypot(a.sd, b.sd);
}

}  // namespace weft::bench
