#pragma once

#include "weft/models/ranking/ranking_data.h"
#include "weft/runtime/random.h"

// Which of a log's choices validate.
namespace weft {

/// With fewer, a fit's score is mostly chance.
constexpr u64 kLeastHeldOut = 50;

/// Whether a user, with their own random numbers, is among those who are validated.
bool is_validated(const Random& own, double candidates);

/// Holds out the validation file's choices or else a share of the log's: everyone's latest period
/// on a shared clock, and otherwise some of each user's. `may_go` marks those of that file or log.
void hold_out(RankingData& data, const std::vector<bool>& may_go, const LoadOptions& load);

/// With a part of each user's items held out. With times, the log or else each history makes
/// `folds` + 1 periods, and each but the first is predicted from those before it.
RankingData hold_out_fold(RankingData all, u64 fold, u64 folds, u64 seed);

}  // namespace weft
