#pragma once

#include "weft/data/load.h"

namespace weft {

/// Copies the training rows of `all` into two sets, with fold number `fold` of `folds` held out.
/// A held-out id that no training row has is out of vocabulary, as it would in a new file.
TrainingData hold_out_fold(const TrainingData& all, u64 fold, u64 folds, u64 seed);

}  // namespace weft
