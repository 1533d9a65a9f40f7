#pragma once

#include <string>
#include <vector>

#include "weft/data/load.h"

namespace weft {

/// Up to `most` combinations of columns, best first and named as --cross takes them, that explain
/// what a sum of the columns' own effects cannot. Looks at a sample of the training rows only.
std::vector<std::string> find_crosses(const TrainingData& data, u64 most, Threads& threads);

}  // namespace weft
