#pragma once

#include "weft/models/model.h"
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
  metrics = {json.contains("rows") ? json["rows"].get<u64>() : 0,
             read("auc"),
             read("log_loss"),
             read("accuracy"),
             read("rmse"),
             read("mae"),
             read("pr_auc"),
             read("loss")};
  const Metrics common = metrics;
  for (const auto& item : json.items()) {
    if (item.key() != "rows" && !common.find(item.key()))
      metrics.others.emplace_back(item.key(), item.value().get<double>());
  }
}

/// [epoch, training loss, validation loss], without the last if there is none.
inline void to_json(nlohmann::json& json, const EpochLosses& losses) {
  json = {losses.epoch, losses.train};
  if (losses.validation) json.push_back(*losses.validation);
}

inline void from_json(const nlohmann::json& json, EpochLosses& losses) {
  losses = {json.at(0).get<u64>(), json.at(1).get<double>(), std::nullopt};
  if (json.size() > 2) losses.validation = json.at(2).get<double>();
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(MemberSummary, steps, epochs, best_epoch,
                                                validation, history)

inline nlohmann::json stored_json(const SafetensorsReader& reader, const std::string& key) {
  return nlohmann::json::parse(reader.metadata(key));
}

/// Bytes of a target's name that are not UTF-8 are replaced.
inline std::string stored_text(const nlohmann::json& json) {
  return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

/// Runs `parse`, and blames the file for whatever it cannot make sense of.
template <class Parse>
auto parse_stored(const SafetensorsReader& reader, const Parse& parse) {
  try {
    return parse();
  } catch (const nlohmann::json::exception& error) {
    reader.damaged(error.what());
  } catch (const Error& error) {
    if (error.code() == ErrorCode::io || std::string_view(error.what()).starts_with(reader.name()))
      throw;
    reader.damaged(error.what());
  }
}

}  // namespace weft
