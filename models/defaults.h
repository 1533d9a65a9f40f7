#pragma once

#include "weft/data/load.h"
#include "weft/models/options.h"

namespace weft {

/// Fills every option that was left empty, by rules on the data's statistics. Options that are
/// already complete stay as they are.
TrainOptions with_defaults(TrainOptions options, const TrainingData& data);

}  // namespace weft
