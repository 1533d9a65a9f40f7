#include "weft/models/ranking/trend.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "weft/models/ranking/ranking_model.h"
#include "weft/ops/dense/dense.h"
#include "weft/support/interrupt.h"

namespace weft {
namespace {

/// A few rows with times far in the future must not make all others old.
constexpr double kShareAfterNow = 0.001;
constexpr double kShareOfPeriod = 0.1;

double faded(double age, double half_life) { return std::exp2(-std::max(age, 0.0) / half_life); }

/// The choices before a time, and how often each item was chosen in the period from then on.
class Forecast {
 public:
  Forecast(const Histories& histories, std::span<const double> times, u64 items, double from,
           double until)
      : later_(items) {
    constexpr u64 kMostChoices = 1 << 20;
    for (u64 at = 0; at < times.size(); at += ceil_div(times.size(), kMostChoices)) {
      const u32 item = histories.items[at];
      if (times[at] >= from) {
        later_[item] += times[at] < until ? 1 : 0;
      } else if (times[at] != kNoTime) {
        ages_.emplace_back(item, from - times[at]);
      }
    }
  }

  /// The discounted gain of the items with the largest faded counts. The list is long, since
  /// personal lists reach far down it, where a short half-life leaves only noise.
  double gain(double half_life) const {
    std::vector<std::pair<double, u32>> order(later_.size());
    for (u32 item = 0; item < order.size(); ++item) order[item].second = item;
    for (const auto& [item, age] : ages_) order[item].first -= faded(age, half_life);
    const auto listed = std::min<std::ptrdiff_t>(100, std::ssize(order));
    std::ranges::partial_sort(order, order.begin() + listed);
    double sum = 0;
    for (std::ptrdiff_t place = 0; place < listed && order[place].first < 0; ++place)
      sum += later_[order[place].second] / std::log2(static_cast<double>(place + 2));
    return sum;
  }

 private:
  std::vector<std::pair<u32, double>> ages_;
  std::vector<u32> later_;
};

/// Turns cosines into the softmax's shares.
void take_softmax(std::span<float> row, float sharpness) {
  double total = 0;
  for (float& value : row) total += value = std::exp(value * sharpness);
  for (float& value : row) value = static_cast<float>(value / total);
}

}  // namespace

std::vector<float> Trend::shares() const {
  const double total = std::max<double>(std::accumulate(counts.begin(), counts.end(), 0.0), 1e-30);
  std::vector<float> all = counts;
  for (float& count : all) count = static_cast<float>(count / total);
  return all;
}

void Trend::sort(std::span<u32> items) const {
  std::ranges::stable_sort(items, std::greater(), [&](u32 item) { return counts[item]; });
}

double start_of_latest(std::span<const double> sorted, double share) {
  const auto count = static_cast<u64>(std::ceil(share * static_cast<double>(sorted.size())));
  return sorted[sorted.size() - std::clamp<u64>(count, 1, sorted.size())];
}

std::vector<double> sorted_times(std::span<const double> times) {
  std::vector<double> sorted(times.begin(), times.end());
  std::erase(sorted, kNoTime);
  std::ranges::sort(sorted);
  return sorted;
}

bool is_shared_clock(const Histories& histories, std::span<const double> times) {
  const std::vector<double> sorted = sorted_times(times);
  if (sorted.empty() || sorted.front() == sorted.back() ||
      !std::isfinite(sorted.back() - sorted.front()))
    return false;
  const double late = start_of_latest(sorted, kShareOfPeriod);
  u64 users = 0;
  u64 there_at_start = 0;
  u64 there_at_end = 0;
  for (u64 user = 0; user < histories.users(); ++user) {
    const auto own = times.subspan(histories.starts[user], histories.count(user));
    if (own.empty() || own.back() == kNoTime) continue;
    ++users;
    there_at_start += std::ranges::binary_search(own, sorted.front()) ? 1 : 0;
    there_at_end += own.back() >= late ? 1 : 0;
  }
  return 2 * there_at_start < users || 10 * there_at_end > 9 * users;
}

double learn_half_life(const Histories& histories, std::span<const double> times, u64 items) {
  const std::vector<double> sorted = sorted_times(times);
  double span = start_of_latest(sorted, kShareAfterNow) - start_of_latest(sorted, 0.5);
  if (span == 0) span = sorted.back() - sorted.front();
  // From 16 times the span of the later half of the log, which is hardly any fading, to a 256th.
  std::array<double, 13> gains{};
  const auto half_life = [&](std::ptrdiff_t index) {
    return std::max(std::ldexp(span, 4 - static_cast<int>(index)), 1e-300);
  };
  double until = HUGE_VAL;
  for (const double periods : {1, 2, 3}) {
    const double from = start_of_latest(sorted, periods * kShareOfPeriod);
    const Forecast forecast(histories, times, items, from, std::exchange(until, from));
    for (std::ptrdiff_t index = 0; index < std::ssize(gains); ++index)
      gains[index] += forecast.gain(half_life(index));
  }
  // Of those that are about as good, the longest is the steadiest.
  const double enough = 0.995 * std::ranges::max(gains);
  return half_life(std::ranges::find_if(gains, [&](double gain) { return gain >= enough; }) -
                   gains.begin());
}

Trend continued(Trend earlier, const Histories& histories, std::span<const double> times) {
  const std::vector<double> sorted = sorted_times(times);
  if (sorted.empty()) return earlier;
  const double now = std::max(earlier.now, start_of_latest(sorted, kShareAfterNow));
  std::vector<double> counts(earlier.counts.begin(), earlier.counts.end());
  const double kept = earlier.now == kNoTime ? 0 : faded(now - earlier.now, earlier.half_life);
  for (double& count : counts) count *= kept;
  for (u64 at = 0; at < times.size(); ++at) {
    if (times[at] != kNoTime)
      counts[histories.items[at]] += faded(now - times[at], earlier.half_life);
  }
  return {{counts.begin(), counts.end()}, earlier.half_life, now};
}

std::vector<u32> latest_users(const Histories& histories, std::span<const double> times) {
  constexpr u64 kMostUsers = 1024;
  std::vector<u32> users;
  for (u32 user = 0; user < histories.users(); ++user) {
    if (histories.count(user) > 0) users.push_back(user);
  }
  std::ranges::stable_sort(users, std::greater(),
                           [&](u32 user) { return times[histories.starts[user + 1] - 1]; });
  users.resize(std::min<u64>(users.size(), kMostUsers));
  return users;
}

std::vector<float> expected_shares(Device& host, const NamedMatrix& user_vectors,
                                   const NamedMatrix& item_vectors, std::span<const u32> users,
                                   double temperature) {
  constexpr u64 kUsersAtOnce = 32;
  const u64 width = item_vectors.columns;
  const u64 count = item_vectors.rows;
  Tensor items = item_vectors.parts[0];
  if (items.type() != ElementType::fp32) {
    items = make_tensor(host, count, width);
    item_vectors.read(host, 0, {items.host_data(), items.size()});
  }
  const Tensor queries = make_tensor(host, kUsersAtOnce, width);
  const Tensor shares = make_tensor(host, kUsersAtOnce, count);
  const Tensor parts = make_tensor(host, 1, kUsersAtOnce);
  fill(host, parts, 1 / static_cast<float>(users.size()));
  const Tensor mean = zeros(host, 1, count);
  for (u64 first = 0; first < users.size(); first += kUsersAtOnce) {
    InterruptScope::check();
    const u64 rows = std::min<u64>(kUsersAtOnce, users.size() - first);
    for (u64 row = 0; row < rows; ++row) {
      const std::span query(queries.host_data() + row * width, width);
      user_vectors.read(host, users[first + row] * width, query);
      make_unit(query);
    }
    matmul(host, queries.slice_rows(0, rows), items, shares.slice_rows(0, rows),
           {.transpose_b = true});
    host.threads().run(rows, [&](u64 row) {
      take_softmax({shares.host_data() + row * count, count}, static_cast<float>(1 / temperature));
    });
    matmul(host, parts.view(0, 1, rows), shares.slice_rows(0, rows), mean, {.accumulate = true});
  }
  return download(host, mean);
}

std::vector<float> trend_biases(const Trend& trend, std::span<const float> expected,
                                std::span<const u32> popularity, double weight,
                                double temperature) {
  // Both shares are noisy for rare items, so each gets some of the share of all time.
  constexpr double kSmoothing = 0.1;
  const double choices = std::accumulate(popularity.begin(), popularity.end(), 0.0);
  std::vector<float> biases = trend.shares();
  for (u64 item = 0; item < biases.size(); ++item) {
    const double prior = kSmoothing * (popularity[item] + 0.5) / choices;
    biases[item] = static_cast<float>(temperature *
                                      (weight * std::log(biases[item] + prior) -
                                       std::min(weight, 1.0) * std::log(expected[item] + prior)));
  }
  const float least = std::ranges::min(biases);
  for (float& bias : biases) bias -= least;
  return biases;
}

}  // namespace weft
