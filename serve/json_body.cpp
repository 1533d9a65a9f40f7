#include "weft/serve/json_body.h"

#include <simdjson.h>

#include <algorithm>
#include <charconv>

#include "weft/support/fail.h"
#include "weft/support/json.h"
#include "weft/support/text.h"

namespace weft::serve {
namespace {

using Kind = JsonValue::Kind;

JsonValue scalar_of(std::string_view token) {
  token = token.substr(0, token.find_first_of(" \t\r\n"));
  if (token == "null" || token == "NaN") return {};
  double unused = 0;
  const char* const end = token.data() + token.size();
  if (token != "true" && token != "false" &&
      (token.empty() || std::from_chars(token.data(), end, unused).ptr != end))
    fail(ErrorCode::bad_input, "the body is not valid JSON: {} is no value", shown(token));
  return {token, Kind::number};
}

void add_json(simdjson::ondemand::value value, u32 depth, std::vector<JsonValue>& values) {
  const std::string_view token = value.raw_json_token();
  if (token.starts_with('"')) return values.push_back({value.get_string().value(), Kind::text});
  if (!token.starts_with('[') && !token.starts_with('{')) return values.push_back(scalar_of(token));
  require(depth < JsonBody::kDeepest, "the body's nesting is over the limit of {} levels",
          JsonBody::kDeepest);
  const std::size_t own = values.size();
  values.push_back({"", token[0] == '[' ? Kind::array : Kind::object});
  if (token[0] == '[') {
    for (const simdjson::ondemand::value item : value.get_array())
      add_json(item, depth + 1, values);
  } else {
    for (simdjson::ondemand::field field : value.get_object()) {
      values.push_back({field.unescaped_key().value(), Kind::text});
      add_json(field.value(), depth + 1, values);
    }
  }
  values[own].extent = static_cast<u32>(values.size() - own);
}

}  // namespace

struct JsonBody::Parser {
  simdjson::padded_string text;
  simdjson::ondemand::parser parser;
};

JsonBody::JsonBody(std::string_view text)
    : parser_(new Parser{text, simdjson::ondemand::parser()}) {
  try {
    simdjson::ondemand::document document = parser_->parser.iterate(parser_->text);
    require(document.type().value() == simdjson::ondemand::json_type::object,
            "the body must be a JSON object");
    values_.reserve(text.size() / 4);
    add_json(document.get_value(), 0, values_);
    require(document.current_location().error() != simdjson::SUCCESS,
            "the body is not valid JSON: more follows its object");
  } catch (const simdjson::simdjson_error& error) {
    fail(ErrorCode::bad_input, "the body is not valid JSON: {}", error.what());
  }
}

JsonBody::~JsonBody() = default;

std::vector<const JsonValue*> JsonValue::items(std::string_view what) const {
  require(kind == Kind::array, "{} must be an array", what);
  std::vector<const JsonValue*> all;
  for (const JsonValue* item = this + 1; item < this + extent; item += item->extent)
    all.push_back(item);
  return all;
}

void JsonValue::for_members(std::string_view what,
                            FunctionRef<void(std::string_view, const JsonValue&)> visit) const {
  require(kind == Kind::object, "{} must be an object", what);
  for (const JsonValue* key = this + 1; key < this + extent; key += 1 + key[1].extent)
    visit(key->text, key[1]);
}

const JsonValue* JsonValue::find(std::string_view key) const {
  const JsonValue* found = nullptr;
  if (kind != Kind::object) return found;
  for_members("", [&](std::string_view name, const JsonValue& value) {
    if (name == key) found = &value;
  });
  return found;
}

std::string_view JsonValue::text_of(std::string_view key) const {
  const JsonValue* const value = find(key);
  return value != nullptr ? value->text : "";
}

std::string json_string(std::string_view text) {
  // A serialiser takes longer to set up than most names and labels take to copy.
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  return std::ranges::all_of(text, is_plain) ? fmt::format("\"{}\"", text) : json_text(text);
}

std::string& close_array(std::string& json) {
  if (json.back() == ',') json.pop_back();
  return json += ']';
}

}  // namespace weft::serve
