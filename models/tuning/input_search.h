#pragma once

#include <string>
#include <vector>

#include "weft/data/load.h"

// Searches for the combinations of columns that the training rows give evidence for, beyond what
// each column explains alone. Names are those that --cross and --statistics take, best first.
namespace weft {

std::vector<std::string> find_crosses(const TrainingData& data, u64 most, Threads& threads);
std::vector<std::string> find_statistics(const TrainingData& data, u64 most, Threads& threads);

/// One row from each of `count` equal runs.
std::vector<u64> sampled_rows(u64 rows, u64 count);

}  // namespace weft
