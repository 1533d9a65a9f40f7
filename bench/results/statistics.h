#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "weft/bench/results/result.h"

namespace weft::bench {

/// A speed-up or a slowdown of less than this is a tie, however sure it is.
constexpr double kTieFactor = 1.02;

/// A positive figure with its 95% confidence interval, which is unbounded after a single round.
struct Interval {
  double value = 0;
  double low = 0;
  double high = HUGE_VAL;

  bool operator==(const Interval&) const = default;
  bool bounded() const { return low > 0 && std::isfinite(high); }
  /// The longer of its two sides.
  Figure margin() const { return bounded() ? std::max(high - value, value - low) : Figure(); }
  Interval times(double factor) const { return {value * factor, low * factor, high * factor}; }
  /// For a ratio: whether the whole interval lies beyond a tie.
  bool is_difference() const { return low > kTieFactor || high < 1 / kTieFactor; }
};

/// Into three fields of a result. Bounds that are not known are absent.
inline void store(const Interval& interval, Figure& value, Figure& low, Figure& high) {
  value = interval.value;
  low = interval.bounded() ? interval.low : Figure();
  high = interval.bounded() ? interval.high : Figure();
}

/// From six values on, the interval assumes nothing of their distribution.
Interval median_of(std::vector<double> values);
/// Of two figures that were measured independently.
Interval ratio_of(const Interval& above, const Interval& below);
/// The cases of one benchmark meet the same machine, so their errors are not taken to cancel.
Interval geometric_mean(const std::vector<Interval>& figures);
/// The sample standard deviation; 0 for one value.
double standard_deviation(const std::vector<double>& values);
/// The smallest value that at least `share` of the values do not exceed.
double percentile(std::vector<double> values, double share);

/// A timed result's seconds for one sample, in each round.
std::vector<double> sample_seconds_of(const Result& result);
/// A timed result's step, with the interval that its rounds give.
Interval step_of(const Result& result);
/// The same, widened for a disturbed result, which may be faster than it seemed.
Interval step_allowing_disturbance(const Result& result);
/// The ratio of that for `baseline` to that for `result`.
Interval measured_speed(const Result& result, const Result& baseline);
/// What decides a difference: that speed, allowing for the change in the machine's own speed where
/// one CPU gave both results. A shared machine's drifts by a tenth within seconds.
Interval speed_of(const Result& result, const Result& baseline);

}  // namespace weft::bench
