#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "weft/runtime/base.h"

namespace weft::serve {

/// A value of a JsonBody. What it holds lies right after it: its items, or each key and its value.
struct JsonValue {
  enum class Kind { null, number, text, array, object };

  /// A number keeps its spelling, so long ids stay exact. `true` and `false` are numbers.
  std::string_view text;
  Kind kind = Kind::null;
  u32 extent = 1;  ///< The values that it is made of, itself included.

  /// These two throw, naming the value as `what`, if it is of another kind.
  std::vector<const JsonValue*> items(std::string_view what) const;
  void for_members(std::string_view what,
                   FunctionRef<void(std::string_view key, const JsonValue&)> visit) const;
  /// Null if this is no object, or lacks the key.
  const JsonValue* find(std::string_view key) const;
  /// That member's text, or none.
  std::string_view text_of(std::string_view key) const;
};

/// One JSON object. As in JSON Lines, Python's NaN is null and its Infinity a number.
class JsonBody {
 public:
  static constexpr u32 kDeepest = 32;

  explicit JsonBody(std::string_view text);
  ~JsonBody();

  const JsonValue& root() const { return values_.front(); }

 private:
  struct Parser;

  std::unique_ptr<Parser> parser_;  ///< Holds the texts.
  std::vector<JsonValue> values_;
};

/// As a JSON string.
std::string json_string(std::string_view text);
/// Ends an array whose items are each followed by a comma.
std::string& close_array(std::string& json);

}  // namespace weft::serve
