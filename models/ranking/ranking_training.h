#pragma once

#include "weft/models/ranking/two_towers.h"
#include "weft/models/training/run.h"

// From a user's options and a log to the jobs of a Run.
namespace weft {

/// Complete options, chosen by short fits where `tuning.given` leaves them open. Fits that `tuning`
/// has are not run again, and the one in its hand goes on from `resumed`.
TrainOptions tune_ranking(Run& run, const RankingData& data, TuningRecord& tuning,
                          const Checkpoint* resumed = nullptr);

/// A run's part in Recommender::train().
RankingModel train_ranking(Run& run, const RankingSources& sources, const TrainOptions& given);

}  // namespace weft
