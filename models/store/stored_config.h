#pragma once

#include "weft/models/options.h"
#include "weft/support/json.h"

namespace weft {

/// The stored form of the options: those that are set and shape the model, in the order of the
/// option table. TrainOptions::to_json() is its text, which a sweep's journal also hashes.
nlohmann::ordered_json stored_config(TrainOptions options);

}  // namespace weft
