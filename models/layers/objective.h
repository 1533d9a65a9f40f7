#pragma once

#include "weft/models/metrics.h"

namespace weft {

/// Adds `share` times the predictions that one row's outputs stand for.
void add_prediction(Task task, std::span<const float> outputs, double share, double* predictions);
/// The targets and weights of some rows.
Dataset labels_of(const Dataset& data, u64 first, u64 count);

}  // namespace weft
