#pragma once

#include "weft/models/metrics.h"
#include "weft/models/store/safetensors.h"
#include "weft/runtime/error.h"
#include "weft/support/json.h"

// What the JSON of models and of checkpoints has in common. Its names are the stored format.
namespace weft {

inline void to_json(nlohmann::json& json, const Metrics& metrics) {
  json = {{"rows", metrics.rows}};
  for (const auto& [name, value] : metrics.named()) json[name] = value;
}

inline void from_json(const nlohmann::json& json, Metrics& metrics) {
  const auto read = [&](const char* name) {
    return json.contains(name) ? std::optional(json[name].get<double>()) : std::nullopt;
  };
  metrics = {json.at("rows").get<u64>(), read("auc"),  read("log_loss"),
             read("accuracy"),           read("rmse"), read("mae")};
}

/// Runs `parse`, and blames the file for whatever it cannot make sense of.
template <class Parse>
auto parse_stored(const SafetensorsReader& reader, const Parse& parse) {
  try {
    return parse();
  } catch (const nlohmann::json::exception& error) {
    reader.damaged(error.what());
  } catch (const Error& error) {
    if (error.code() == ErrorCode::io) throw;
    reader.damaged(error.what());
  }
}

}  // namespace weft
