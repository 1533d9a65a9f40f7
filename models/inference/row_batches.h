#pragma once

#include "weft/models/model.h"

namespace weft {

/// Visits `rows` in order, as many at a time as have a few megabytes of the model's predictions.
void for_each_batch(const Model& model, const Dataset& rows,
                    FunctionRef<void(const Dataset& batch, u64 first)> visit);

/// The metrics that an epoch would report on these rows.
Metrics score_rows(const Model& model, const Dataset& rows);

/// Adds to the notes what the device has to tell.
EncodeSummary with_notice(Device& device, EncodeSummary summary);

}  // namespace weft
