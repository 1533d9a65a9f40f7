#pragma once

#include "weft/models/tuning/option_table.h"
#include "weft/support/json.h"

namespace weft {

/// Null if the option is not set.
nlohmann::ordered_json stored_value(const Option& option);

/// "--name VALUE", or "no --name" for null.
std::string flag_text(std::string_view name, const nlohmann::ordered_json& value);

/// The stored form of the options: those that are set and shape the model, in the order of the
/// option table. TrainOptions::to_json() is its text, which a sweep's journal also hashes.
nlohmann::ordered_json stored_config(TrainOptions options);

}  // namespace weft
