#pragma once

#include <string>
#include <vector>

#include "weft/data/load.h"

// Searches for the combinations of columns that the training rows give evidence for, beyond what
// each column explains alone. Names are those that --cross and --statistics take, best first.
namespace weft {

/// Hidden layers combine numbers better than a table does, so those alone need `of_numbers`.
std::vector<std::string> find_crosses(const TrainingData& data, u64 most, Threads& threads,
                                      bool of_numbers = true);
std::vector<std::string> find_statistics(const TrainingData& data, u64 most, Threads& threads);

}  // namespace weft
