#pragma once

#include "weft/models/ranking/ranking_model.h"

// Recommending and scoring, by the numbers of users and items.
namespace weft {

/// A Query. With no user and no history, it gets the popular items.
struct Ask {
  u32 user = IdList::kAbsent;
  std::vector<u32> history;

  bool is_unknown() const { return user == IdList::kAbsent && history.empty(); }
};

struct RankOptions {
  u64 top = 10;
  bool keep_seen = false;
  std::optional<std::vector<u32>> only;  ///< Rising.
  bool by_popularity = false;            ///< For everyone.
  const Histories* seen = nullptr;       ///< In place of the model's.
};

using TakeRanking = FunctionRef<void(u64 ask, std::span<const u32> items, const float* scores)>;

/// Hands over the items for each of `asks` in turn.
void rank(const RankingModel& model, std::span<const Ask> asks, const RankOptions& options,
          TakeRanking take);

/// `wanted` has a user for each of `asks`, and may have items that the model lacks.
RankingMetrics score_ranking(const RankingModel& model, std::span<const Ask> asks,
                             const Histories& wanted, const RankOptions& options);

}  // namespace weft
