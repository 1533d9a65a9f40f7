#pragma once

#include <string>
#include <vector>

#include "weft/data/load.h"

// What single columns say of the target.
namespace weft {

/// The parts of dates that show no sign of predicting later rows, as --in-range-only names them.
std::vector<std::string> passing_date_parts(const TrainingData& data);

/// A warning for each column that alone all but gives the target away.
std::vector<std::string> give_away_warnings(const TrainingData& data, Threads& threads);

}  // namespace weft
