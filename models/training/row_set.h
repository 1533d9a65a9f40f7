#pragma once

#include "weft/models/learner.h"
#include "weft/models/step/training_set.h"

namespace weft {

/// Rows with targets, for a network of one tower. `validation` may have no rows.
std::shared_ptr<const TrainingSet> make_row_set(const Network& network, Dataset train,
                                                Dataset validation, const LearnerSettings& settings,
                                                double target_scale = 1);

}  // namespace weft
