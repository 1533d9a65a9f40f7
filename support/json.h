// nlohmann-json, made to refuse a number that does not fit its integer. Alone, it would cast: -1
// would wrap, 1.5 would be cut, and 1e99 would be undefined. Include this in its place.
#pragma once

#include <concepts>
#include <nlohmann/json.hpp>
#include <utility>

namespace weft {

template <class Number>
concept JsonInteger = std::integral<Number> && sizeof(Number) > 1;

}  // namespace weft

template <weft::JsonInteger Whole>
struct nlohmann::adl_serializer<Whole> {
  template <class Json>
  static void to_json(Json& json, Whole value) {
    nlohmann::to_json(json, value);
  }

  template <class Json>
  static void from_json(const Json& json, Whole& value) {
    const auto* natural = json.template get_ptr<const typename Json::number_unsigned_t*>();
    const auto* integer = json.template get_ptr<const typename Json::number_integer_t*>();
    if (natural ? !std::in_range<Whole>(*natural) : !integer || !std::in_range<Whole>(*integer)) {
      const std::string found = json.is_number() ? json.dump() : json.type_name();
      throw Json::type_error::create(302, found + " is not a whole number in range", &json);
    }
    nlohmann::from_json(json, value);
  }
};

namespace weft {

/// On one line, or indented. Bytes that are not UTF-8 are replaced, where dump() would throw.
inline std::string json_text(const nlohmann::ordered_json& json, int indent = -1) {
  return json.dump(indent, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}

}  // namespace weft
