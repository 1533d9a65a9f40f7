#pragma once

#include <string>
#include <vector>

#include "weft/models/sweep/trial.h"

namespace weft {

/// Every combination of the values in `vary`, or so many distinct random `draws` from them. Either
/// way the order is random, so that the first trials are a fair yardstick for the later ones.
std::vector<TrialSettings> plan_trials(const std::vector<std::string>& vary, u64 draws, u64 seed);

}  // namespace weft
