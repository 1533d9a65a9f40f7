#pragma once

#include "weft/data/load.h"

namespace weft {

/// A copy of some rows, in the order given.
Dataset subset_of(const Dataset& data, std::span<const u64> rows);

/// The held-out rows after the training rows, and none held out.
TrainingData with_all_rows_training(const TrainingData& data);

}  // namespace weft
