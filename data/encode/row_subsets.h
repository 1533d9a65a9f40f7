#pragma once

#include "weft/data/load.h"

namespace weft {

/// A copy of some rows, in the order given.
Dataset subset_of(const Dataset& data, std::span<const u64> rows);

/// The held-out rows after the training rows, and none held out.
TrainingData with_all_rows_training(const TrainingData& data);

/// As many other rows held out, at random. Folds share no rows until all have had their turn, and
/// fold 0 is the data as it is.
TrainingData with_other_rows_held_out(const TrainingData& data, u64 fold);

}  // namespace weft
