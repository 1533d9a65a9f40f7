#pragma once

#include "weft/models/model.h"

namespace weft {

/// Visits `rows` in order, as many at a time as have a few megabytes of the model's predictions.
void for_each_batch(const Model& model, const Dataset& rows,
                    FunctionRef<void(const Dataset& batch, u64 first)> visit);

}  // namespace weft
