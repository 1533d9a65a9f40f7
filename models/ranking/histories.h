#pragma once

#include <limits>
#include <span>
#include <vector>

#include "weft/runtime/base.h"

namespace weft {

/// Each user's distinct items, oldest first if the log had times.
struct Histories {
  std::vector<u64> starts{0};  ///< users + 1 of them.
  std::vector<u32> items;
  std::vector<float> weights;  ///< The sums over a user's rows for an item.

  u64 users() const { return starts.size() - 1; }
  u64 count(u64 user) const { return starts[user + 1] - starts[user]; }
  std::span<const u32> items_of(u64 user) const {
    return std::span(items).subspan(starts[user], count(user));
  }
  std::span<const float> weights_of(u64 user) const {
    return std::span(weights).subspan(starts[user], count(user));
  }

  void add(u32 item, float weight) {
    items.push_back(item);
    weights.push_back(weight);
  }
  void end_user() { starts.push_back(items.size()); }
};

/// Smaller weights are denormal, which the CPU takes for zero.
constexpr float kLeastWeight = std::numeric_limits<float>::min();

/// Each user counts once in a metric, so the weights of one with n items are multiplied by n^-this.
constexpr double kHeavyUserDiscount = 0.4;

/// Stored models depend on it.
constexpr float kHistoryGain = 1.5F;

/// How much of each item's unit vector goes into its user's: the root of its weight, times
/// n^-recency for the nth latest, scaled to a length of kHistoryGain.
std::vector<float> history_shares(std::span<const float> weights, double recency);

/// For each of so many items, how many users chose it.
std::vector<u32> popularity_of(const Histories& histories, u64 items);

}  // namespace weft
