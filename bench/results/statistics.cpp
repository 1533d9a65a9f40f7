#include "weft/bench/results/statistics.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "weft/support/fail.h"

namespace weft::bench {
namespace {

/// How many values the sign test leaves out at each end of `count` sorted ones.
std::size_t values_outside_interval(std::size_t count) {
  const auto n = static_cast<double>(count);
  double log_chance = -n * std::log(2.0);
  double tail = std::exp(log_chance);
  for (std::size_t outside = 0;; ++outside) {
    log_chance += std::log((n - outside) / (outside + 1));
    tail += std::exp(log_chance);
    if (tail > 0.025) return outside;
  }
}

/// Another instruction set, which `gemm` names, gives the fixed work another speed.
bool share_controls(const Result& a, const Result& b) {
  return !a.boot.empty() && a.boot == b.boot && a.gemm == b.gemm &&
         a.spec.threads == b.spec.threads && !a.disturbed && !b.disturbed &&
         !a.control_flops_per_second.empty() && !b.control_flops_per_second.empty();
}

/// The arithmetic that the machine could have done in a step's time.
Interval step_in_control_flops(const Result& result) {
  std::vector<double> rounds = sample_seconds_of(result);
  const double samples = result.step_seconds.value_or(0) / median_of(rounds).value;
  for (std::size_t run = 0; run < rounds.size(); ++run)
    rounds[run] *= result.control_flops_per_second.at(run);
  return median_of(rounds).times(samples);
}

}  // namespace

Interval median_of(std::vector<double> values) {
  require(!values.empty(), "statistics: there are no values");
  std::ranges::sort(values);
  const std::size_t count = values.size();
  const double median = (values[(count - 1) / 2] + values[count / 2]) / 2;
  if (count == 1) return {median};
  const std::size_t outside = values_outside_interval(count);
  const Interval ranked{median, values[outside], values[count - 1 - outside]};
  // The range of two to five values holds the median less often than 19 times in 20.
  constexpr std::array kStudentT{12.71, 4.303, 3.182, 2.776};
  if (count - 2 >= kStudentT.size()) return ranked;
  for (double& value : values) value = std::log(value);
  const double factor =
      std::exp(kStudentT[count - 2] * standard_deviation(values) / std::sqrt(count));
  return {median, std::min(ranked.low, median / factor), std::max(ranked.high, median * factor)};
}

Interval ratio_of(const Interval& above, const Interval& below) {
  const auto combined = [](double a, double b) {
    return std::exp(std::hypot(std::log(a), std::log(b)));
  };
  const double ratio = above.value / below.value;
  return {ratio, ratio / combined(above.low / above.value, below.high / below.value),
          ratio * combined(above.high / above.value, below.low / below.value)};
}

Interval geometric_mean(const std::vector<Interval>& figures) {
  Interval mean{1, 1, 1};
  for (const Interval& figure : figures) {
    for (const auto part : {&Interval::value, &Interval::low, &Interval::high})
      mean.*part *= std::pow(figure.*part, 1.0 / static_cast<double>(figures.size()));
  }
  return mean;
}

double standard_deviation(const std::vector<double>& values) {
  if (values.size() < 2) return 0;
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return std::sqrt(squares / (count - 1));
}

double percentile(std::vector<double> values, double share) {
  require(!values.empty(), "statistics: there are no values");
  const auto rank = static_cast<std::size_t>(std::ceil(share * static_cast<double>(values.size())));
  const auto place = values.begin() + (std::clamp<std::size_t>(rank, 1, values.size()) - 1);
  std::ranges::nth_element(values, place);
  return *place;
}

std::vector<double> sample_seconds_of(const Result& result) {
  std::vector<double> seconds = result.run_seconds;
  for (std::size_t run = 0; run < seconds.size(); ++run) seconds[run] /= result.run_samples.at(run);
  return seconds;
}

Interval step_of(const Result& result) {
  const double step = result.step_seconds.value_or(0);
  if (result.run_seconds.empty()) return {step};
  // An earlier release's step is a trimmed mean, which the interval moves to.
  const Interval sample = median_of(sample_seconds_of(result));
  return {step, step * sample.low / sample.value, step * sample.high / sample.value};
}

Interval step_allowing_disturbance(const Result& result) {
  Interval step = step_of(result);
  // A thread that loses its core also holds up the others, and a card's loss cannot be read.
  if (result.disturbed) step.low *= std::min(std::pow(result.cpu_share.value_or(1), 2), 0.5);
  return step;
}

Interval measured_speed(const Result& result, const Result& baseline) {
  return ratio_of(step_allowing_disturbance(baseline), step_allowing_disturbance(result));
}

Interval speed_of(const Result& result, const Result& baseline) {
  if (!share_controls(result, baseline)) return measured_speed(result, baseline);
  const double drift = percentile(result.control_flops_per_second, 0.5) /
                       percentile(baseline.control_flops_per_second, 0.5);
  // Work that waits for memory follows the clock less, and work in shared caches follows it more.
  const double doubt = std::sqrt(std::max(drift, 1 / drift));
  Interval speed =
      ratio_of(ratio_of(step_in_control_flops(baseline), step_in_control_flops(result)),
               {1, 1 / doubt, doubt});
  // A hypervisor may move two cores to different dies, which made small steps 2.4 times as slow.
  const double ours = result.control_round_trip_seconds.value_or(0);
  const double theirs = baseline.control_round_trip_seconds.value_or(0);
  if (ours > 2 * theirs) speed.high *= 3;
  if (theirs > 2 * ours) speed.low /= 3;
  return speed;
}

}  // namespace weft::bench
