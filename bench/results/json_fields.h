#pragma once

#include <string>
#include <vector>
#include "weft/bench/results/statistics.h"
#include "weft/support/fail.h"
#include "weft/support/json.h"

// Between the fields of structs and those of JSON objects.
namespace weft::bench {

using Json = nlohmann::ordered_json;

template <class Value, class Struct>
concept Is = std::same_as<std::remove_const_t<Value>, Struct>;

/// A struct that is stored as an object of the fields that visit_fields() lists.
template <class Value>
concept Record = requires(Value value) {
  visit_fields(value, nullptr);
};

/// Collects fields, and leaves out those that are absent.
struct JsonWriter {
  Json& object;

  void operator()(const char* name, const auto& value) const { object[name] = value; }
  template <class Value>
  void operator()(const char* name, const std::optional<Value>& value) const {
    if (value) (*this)(name, *value);
  }
  void operator()(const char* name, const Record auto& value) const {
    visit_fields(value, JsonWriter{object[name]});
  }
  template <Record Element>
  void operator()(const char* name, const std::vector<Element>& values) const {
    Json& list = object[name] = Json::array();
    for (const Element& value : values) visit_fields(value, JsonWriter{list.emplace_back()});
  }
};

/// As NAME and, if its bounds are known, NAME_low and NAME_high.
void write_interval(Json& object, const std::string& name, const Interval& interval);

/// Fills the fields that are there. Others keep their defaults, and unknown ones are ignored.
struct JsonReader {
  const Json& object;
  std::string place;

  template <class Value>
  void operator()(const char* name, Value& value) const {
    if (const auto found = object.find(name); found != object.end()) take(name, *found, value);
  }

  void expect(bool condition, std::string_view name, std::string_view kind) const {
    if (!condition) fail(ErrorCode::bad_input, "{}: \"{}\" must be {}", place, name, kind);
  }

  void take(const char* name, const Json& json, std::string& value) const {
    expect(json.is_string(), name, "text");
    value = json.get<std::string>();
  }
  void take(const char* name, const Json& json, bool& value) const {
    expect(json.is_boolean(), name, "true or false");
    value = json.get<bool>();
  }
  void take(const char* name, const Json& json, u64& value) const {
    expect(json.is_number_unsigned(), name, "a whole number, 0 or more");
    value = json.get<u64>();
  }
  void take(const char* name, const Json& json, double& value) const {
    expect(json.is_number() && json.get<double>() >= 0 && json.get<double>() < 1e30, name,
           "a number from 0 to 1e30");
    value = json.get<double>();
  }
  void take(const char* name, const Json& json, u32& value) const {
    expect(json.is_number_unsigned() && json.get<u64>() >> 32 == 0, name,
           "a whole number below 2^32");
    value = json.get<u32>();
  }
  void take(const char* name, const Json& json, float& value) const {
    double precise = 0;
    take(name, json, precise);
    value = static_cast<float>(precise);
  }
  void take(const char* name, const Json& json, Record auto& value) const {
    expect(json.is_object(), name, "an object");
    visit_fields(value, JsonReader{json, place});
  }
  template <class Value>
  void take(const char* name, const Json& json, std::optional<Value>& value) const {
    if (!json.is_null()) take(name, json, value.emplace());
  }
  template <class Element>
  void take(const char* name, const Json& json, std::vector<Element>& values) const {
    expect(json.is_array(), name, "a list");
    values.clear();
    for (const Json& element : json) take(name, element, values.emplace_back());
  }

  const Json& list(const char* name) const {
    const auto found = object.find(name);
    expect(found != object.end() && found->is_array(), name, "a list");
    for (const Json& element : *found) expect(element.is_object(), name, "a list of objects");
    return *found;
  }
};

/// A file's whole text.
inline std::string file_text(const Json& json) { return json_text(json, 2) + "\n"; }

/// Refuses what is not one JSON object of a modest size and depth.
Json parse_json_file(const std::string& path);
/// Refuses a file whose "version" is above `newest`.
void check_version(const JsonReader& reader, u64 newest);

}  // namespace weft::bench
