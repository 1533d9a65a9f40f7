#pragma once

#include "weft/data/load.h"
#include "weft/models/options.h"

namespace weft {

/// The data with the crosses that --auto-cross finds, which are written to `options`.
TrainingData with_found_crosses(const TrainingData& data, TrainOptions& options, Threads& threads);

/// Fills every option that was left empty, by rules on the data's statistics. Options that are
/// already complete stay as they are.
TrainOptions with_defaults(TrainOptions options, const TrainingData& data);

}  // namespace weft
