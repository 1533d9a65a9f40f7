#pragma once

#include <algorithm>

#include "weft/data/schema_state.h"
#include "weft/support/fail.h"
#include "weft/support/json.h"

// What the parts of a schema's stored form are read with.
namespace weft {

using SchemaJson = nlohmann::json;
using StoredNames = std::span<const char* const>;

inline void check_stored(bool condition, const char* what) {
  if (!condition) fail(ErrorCode::bad_input, "the stored schema is damaged: bad {}", what);
}

template <class Enum>
const char* stored_name(Enum value, StoredNames names) {
  return names[static_cast<size_t>(value)];
}

template <class Enum>
Enum stored_enum(const SchemaJson& json, const char* key, StoredNames names) {
  const auto found = std::find(names.begin(), names.end(), json.at(key).get<std::string>());
  check_stored(found != names.end(), key);
  return static_cast<Enum>(found - names.begin());
}

inline u64 stored_index(const SchemaJson& json, const char* key, u64 limit) {
  check_stored(json.at(key).is_number_unsigned() && json.at(key).get<u64>() < limit, key);
  return json.at(key).get<u64>();
}

inline const SchemaJson& stored_array(const SchemaJson& json, const char* key) {
  check_stored(json.at(key).is_array(), key);
  return json.at(key);
}

inline std::vector<float> stored_rising(const SchemaJson& json, const char* key) {
  std::vector<float> values;
  for (const double value : json.at(key).get<std::vector<double>>()) {
    check_stored(std::abs(value) <= std::numeric_limits<float>::max(), key);
    check_stored(values.empty() || values.back() < static_cast<float>(value), key);
    values.push_back(static_cast<float>(value));
  }
  return values;
}

/// The inputs of a cross or a encoding, which may be any of the fields and numbers read so far.
std::vector<CrossInput> stored_inputs(const SchemaJson& json, const char* key,
                                      const Schema::State& state);
SchemaJson inputs_json(const std::vector<CrossInput>& inputs);

// What version 3 adds: the ranges of dates, target encodings, and what tables keep as they grow.
// Its arrays follow the vocabularies' bytes.
void read_derived(const SchemaJson& json, std::string_view& bytes, Schema::State& state);
void write_derived(const Schema::State& state, SchemaJson& json);
void append_derived_bytes(const Schema::State& state, std::string& bytes);

}  // namespace weft
