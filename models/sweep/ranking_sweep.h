#pragma once

#include "weft/models/sweep/sweep.h"

namespace weft {

/// sweep() for a Recommender. The trials run in turn on one device, and the best is then trained on
/// all interactions. What is neither given nor varied is chosen once, for all trials.
Leaderboard sweep_ranking(const Source& source, const SweepOptions& options,
                          const SweepHooks& hooks, const std::string& journal_path);

}  // namespace weft
