#pragma once

#include <span>
#include <vector>

#include "weft/models/ranking/histories.h"
#include "weft/models/weights.h"

// What is popular now, in a log whose times are on a shared clock.
namespace weft {

/// The time of a choice that has none.
constexpr double kNoTime = std::numeric_limits<double>::lowest();

/// How many users chose each item, where a choice counts half for each half-life of its age.
struct Trend {
  std::vector<float> counts;  ///< Empty if there is no shared clock.
  double half_life = 0;
  double now = kNoTime;

  explicit operator bool() const { return !counts.empty(); }
  /// The counts as shares of their sum.
  std::vector<float> shares() const;
  /// By falling count. Equals keep their order.
  void sort(std::span<u32> items) const;
};

/// The time from which so large a share of the choices come. `sorted` is not empty.
double start_of_latest(std::span<const double> sorted, double share);
/// Those that are not kNoTime.
std::vector<double> sorted_times(std::span<const double> times);

// Below, `times` has one for each item of the histories.

/// False for a count of each user's own: most users then start at one time, and few are there at
/// the end.
bool is_shared_clock(const Histories& histories, std::span<const double> times);

/// The one whose lists of the most chosen items best foretell the log's last three tenths.
double learn_half_life(const Histories& histories, std::span<const double> times, u64 items);

/// `earlier`, brought up to date with these choices.
Trend continued(Trend earlier, const Histories& histories, std::span<const double> times);

/// Some of the users who chose last.
std::vector<u32> latest_users(const Histories& histories, std::span<const double> times);

/// The share of the choices that the softmax of these `users` gives each item.
std::vector<float> expected_shares(Device& host, const NamedMatrix& user_vectors,
                                   const NamedMatrix& item_vectors, std::span<const u32> users,
                                   double temperature);

/// What each item adds to its cosine, from 0 up. At a `weight` of 1 it swaps the popularity that
/// the model `expected` for that of now, and above 1 popularity also outweighs taste.
std::vector<float> trend_biases(const Trend& trend, std::span<const float> expected,
                                std::span<const u32> popularity, double weight, double temperature);

}  // namespace weft
