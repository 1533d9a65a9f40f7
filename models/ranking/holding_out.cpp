#include "weft/models/ranking/holding_out.h"

#include <algorithm>
#include <cmath>

#include "weft/support/fail.h"

namespace weft {
namespace {

enum class ChoiceUse : char { training, validation, none };

/// `uses` has one for each item of the catalogue's histories.
void divide_choices(RankingData& data, std::span<const ChoiceUse> uses) {
  const Histories& all = data.catalogue->histories;
  data.train = data.held_out = {};
  data.validated_present = {};
  for (u64 user = 0; user < all.users(); ++user) {
    for (u64 at = all.starts[user]; at < all.starts[user + 1]; ++at) {
      if (uses[at] == ChoiceUse::none) continue;
      (uses[at] == ChoiceUse::training ? data.train : data.held_out)
          .add(all.items[at], all.weights[at]);
    }
    data.train.end_user();
    data.held_out.end_user();
  }
  if (!data.validates()) data.train = data.held_out = {};
}

/// The present as the training choices before a time show it.
Present present_before(const RankingData& data, std::span<const ChoiceUse> uses, double end) {
  std::vector<double> times;
  for (u64 at = 0; at < uses.size(); ++at) {
    if (uses[at] == ChoiceUse::training)
      times.push_back(data.times[at] < end ? data.times[at] : kNoTime);
  }
  return data.present_of(data.train, times);
}

/// False, and changes nothing, if too few of those who chose in that period had chosen before.
bool hold_out_period(RankingData& data, const std::vector<bool>& may_go, double from, double until,
                     u64 seed) {
  const Histories& all = data.catalogue->histories;
  std::vector<ChoiceUse> uses(data.times.size());
  std::vector<u64> returning;
  u64 in_period = 0;
  u64 foreseeable = 0;
  for (u64 user = 0; user < all.users(); ++user) {
    u64 earlier = 0;
    u64 own = 0;
    for (u64 at = all.starts[user]; at < all.starts[user + 1]; ++at) {
      const bool stays = data.times[at] < from || !may_go[at];
      uses[at] = stays ? ChoiceUse::training : ChoiceUse::none;
      earlier += stays ? 1 : 0;
      own += !stays && data.times[at] < until ? 1 : 0;
    }
    in_period += own;
    // All settings give the same list to someone of whom nothing is known.
    if (own == 0 || (earlier == 0 && !data.sides[kUserTower])) continue;
    returning.push_back(user);
    foreseeable += earlier > 0 ? own : 0;
  }
  if (foreseeable < std::max(kLeastHeldOut, in_period / 10) ||
      std::cmp_less(std::ranges::count(uses, ChoiceUse::training), in_period / 2))
    return false;
  for (const u64 user : returning) {
    if (!is_validated(Random(~seed).stream(user), static_cast<double>(returning.size()))) continue;
    for (u64 at = all.starts[user]; at < all.starts[user + 1]; ++at) {
      if (uses[at] == ChoiceUse::none && data.times[at] < until) uses[at] = ChoiceUse::validation;
    }
  }
  divide_choices(data, uses);
  data.validated_present = present_before(data, uses, from);
  return true;
}

/// The latest, if there are times. A user keeps at least one.
std::vector<ChoiceUse> shares_of_users(const RankingData& data, const std::vector<bool>& may_go,
                                       double share, bool scores_next_only, u64 seed) {
  const Histories& all = data.catalogue->histories;
  const auto expected = [&](u64 user) {
    double count = 0;
    for (u64 at = all.starts[user]; at < all.starts[user + 1]; ++at) count += may_go[at] ? 1 : 0;
    return std::min(share * count, static_cast<double>(std::max<u64>(all.count(user), 1) - 1));
  };
  double validated = 0;
  for (u64 user = 0; user < all.users(); ++user) validated += std::min(expected(user), 1.0);
  std::vector<ChoiceUse> uses(all.items.size(), ChoiceUse::training);
  std::vector<std::pair<double, u64>> order;
  for (u64 user = 0; user < all.users(); ++user) {
    const Random own = Random(~seed).stream(user);
    const u64 count =
        is_validated(own, validated) ? static_cast<u64>(expected(user) + own.uniform(1)) : 0;
    order.clear();
    for (u64 i = 0; count > 0 && i < all.count(user); ++i) {
      if (const u64 at = all.starts[user] + i; may_go[at])
        order.emplace_back(data.is_timed ? -static_cast<double>(i) : own.uniform(2 + i), at);
    }
    std::ranges::sort(order);
    for (u64 i = 0; i < count; ++i) {
      uses[order[i].second] =
          scores_next_only && i + 1 < count ? ChoiceUse::none : ChoiceUse::validation;
    }
  }
  return uses;
}

}  // namespace

bool is_validated(const Random& own, double candidates) {
  // More would make a fit's score little surer, and cost as much as its training.
  constexpr double kMostUsers = 12'000;
  return own.uniform(0) * candidates < kMostUsers;
}

void hold_out(RankingData& data, const std::vector<bool>& may_go, const LoadOptions& load) {
  if (load.validation) {
    const std::vector<ChoiceUse> uses = shares_of_users(data, may_go, 1, false, load.seed);
    divide_choices(data, uses);
    if (!data.has_clock() || !data.validates()) return;
    double first = HUGE_VAL;
    for (u64 at = 0; at < uses.size(); ++at) {
      if (may_go[at] && data.times[at] != kNoTime) first = std::min(first, data.times[at]);
    }
    data.validated_present = present_before(data, uses, first);
    return;
  }
  const double share = load.validation_fraction;
  const std::vector<double> sorted = sorted_times(data.times);
  if (share > 0 && !sorted.empty() &&
      hold_out_period(data, may_go, start_of_latest(sorted, share), HUGE_VAL, load.seed))
    return;
  divide_choices(data, shares_of_users(data, may_go, share, data.heeds_order, load.seed));
}

RankingData hold_out_fold(RankingData all, u64 fold, u64 folds, u64 seed) {
  const Histories& histories = all.catalogue->histories;
  if (const std::vector<double> sorted = sorted_times(all.times); !sorted.empty()) {
    const auto start_of = [&](u64 period) {
      return period > folds ? HUGE_VAL : sorted[sorted.size() * period / (folds + 1)];
    };
    if (hold_out_period(all, std::vector(all.times.size(), true), start_of(fold + 1),
                        start_of(fold + 2), seed))
      return all;
  }
  std::vector<ChoiceUse> uses;
  for (u64 user = 0; user < histories.users(); ++user) {
    const Random own = Random(~seed).stream(user);
    const u64 count = histories.count(user);
    const bool is_split = count > 1 && is_validated(own, static_cast<double>(histories.users()));
    for (u64 i = 0; i < count; ++i) {
      const u64 part =
          all.is_timed ? i * (folds + 1) / count : 1 + (i + own.bits(1) % folds) % folds;
      uses.push_back(is_split && part == fold + 1                  ? ChoiceUse::validation
                     : is_split && all.is_timed && part > fold + 1 ? ChoiceUse::none
                                                                   : ChoiceUse::training);
    }
  }
  divide_choices(all, uses);
  require(all.validates(), "the users have too few items to make {} folds", folds);
  return all;
}

}  // namespace weft
