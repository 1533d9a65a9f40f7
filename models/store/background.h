#pragma once

#include "weft/data/schema.h"

// The made-up rows that a model's explanations start from.
namespace weft {

/// A few rows in which each column has values spread evenly over its own in `train`, in an order of
/// its own, so that none is a training row. Their derived inputs are yet to be computed.
Dataset draw_background(const Schema& schema, const Dataset& train);

std::string background_json(const Dataset& rows);
/// Checks that they are rows of this schema.
Dataset background_from_json(std::string_view json, const Schema& schema);

}  // namespace weft
