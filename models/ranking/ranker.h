#pragma once

#include <unordered_set>

#include "weft/models/ranking/ranking_model.h"

// Recommending and scoring, by the numbers of users and items.
namespace weft {

/// A Query. With no user and no history, it gets the trending items, or else the popular ones.
struct Ask {
  u32 user = IdList::kAbsent;
  std::vector<u32> history;
  std::vector<u32> excluded;
  std::optional<std::vector<u32>>
      candidates;           ///< Rising. They take the place of RankOptions::only.
  std::optional<u32> like;  ///< An item whose own vector is the query.

  bool is_unknown() const { return user == IdList::kAbsent && history.empty() && !like; }
};

/// A list that is the same for everyone, but for what they have seen.
enum class Baseline { none, popular, trending };

struct RankOptions {
  u64 top = 10;
  bool keep_seen = false;
  std::optional<std::vector<u32>> only;  ///< Rising.
  Baseline baseline = Baseline::none;
  const Histories* seen = nullptr;  ///< In place of the model's.
};

using TakeRanking = FunctionRef<void(u64 ask, std::span<const u32> items, const float* scores)>;

/// Hands over the items for each of `asks` in turn.
void rank(const RankingModel& model, std::span<const Ask> asks, const RankOptions& options,
          TakeRanking take);

/// Gathers recall and NDCG as means over users, and the share of the candidates that were offered.
class RankingScorer {
 public:
  RankingScorer(u64 top, u64 candidates) : top_(top), candidates_(candidates) {}

  /// One user's list. `wanted` is sorted, and has IdList::kAbsent for each unknown item.
  void add(std::span<const u32> items, std::span<const u32> wanted);
  RankingMetrics means() const;
  /// The same by name, with a row for each user.
  Metrics metrics() const;

 private:
  u64 top_;
  u64 candidates_;
  u64 users_ = 0;
  RankingMetrics sums_;
  std::unordered_set<u32> offered_;
};

}  // namespace weft
