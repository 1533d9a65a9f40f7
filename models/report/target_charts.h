#pragma once

#include "weft/models/layers/target_objective.h"
#include "weft/models/model.h"

namespace weft {

/// Cards with the curves, the calibration and the residuals of one target on these rows.
std::string target_cards(const Model& model, const TargetObjective::Head& head,
                         const Dataset& rows);

}  // namespace weft
