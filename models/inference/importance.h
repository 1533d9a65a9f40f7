#pragma once

#include "weft/models/explain.h"

namespace weft {

/// importance() on all of these rows, for about the `count` columns that matter most. It scores
/// about as many rows however many columns there are.
Importances leading_importances(const Model& model, const Dataset& rows, u64 count, u64 repeats);

}  // namespace weft
