#include <algorithm>

#include "weft/serve/servable.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft::serve {
namespace {

/// Reads the members of one row's object. As in JSON Lines, a nested key is the column `a.b`.
struct RowMembers {
  const Servable& model;
  u64 row;
  std::span<Cell> cells;

  void read(const JsonValue& object, const std::string& prefix) const {
    object.for_members("each row", [&](std::string_view key, const JsonValue& value) {
      const std::string nested = prefix.empty() ? "" : prefix + std::string(key);
      const std::string_view name = prefix.empty() ? key : nested;
      const std::optional<u32> index = model.find_input(name);
      if (index) {
        // Another spelling gives way to the column's own name.
        if (cells[*index].kind == Cell::Kind::absent || name == model.inputs[*index].name)
          cells[*index] = cell_of(value, name);
      } else if (model.recommender() != nullptr) {
        // A rule that is misspelt must not be passed over.
        fail(ErrorCode::bad_input, "row {} has {}, and may have only: {}", row + 1, shown(name),
             listed(model.columns.all()));
      } else if (value.kind == JsonValue::Kind::object && name.size() < kLongestPrefix) {
        read(value, std::string(name) + '.');
      }
    });
  }

  Cell cell_of(const JsonValue& value, std::string_view name) const {
    using enum JsonValue::Kind;
    const auto check_plain = [&](const JsonValue& each) {
      if (each.kind != object && each.kind != array) return;
      fail(ErrorCode::bad_input, "row {}, column {}: a cell is a value or a flat array", row + 1,
           shown(name));
    };
    if (value.kind != array) {
      check_plain(value);
      if (value.kind == null) return {Cell::Kind::null};
      return {value.kind == number ? Cell::Kind::number : Cell::Kind::text,
              std::string(value.text)};
    }
    Cell cell{Cell::Kind::list};
    for (const JsonValue* item : value.items(name)) {
      check_plain(*item);
      cell.items.emplace_back(item->text);
    }
    return cell;
  }

  /// It is copied for each member.
  static constexpr u64 kLongestPrefix = 1024;
};

}  // namespace

void make_rows(const Servable& model, u64 rows, u64 most, Call& call) {
  if (rows > most)
    throw Refusal(413, fmt::format("{} rows are over the limit of {} (--max-rows)", rows, most));
  call.rows = rows;
  call.most_values = std::max<u64>(100 * most, 1'000'000);
  call.cells.resize(rows * model.inputs.size());
}

void check_answer_size(const Call& call, u64 values) {
  if (values <= call.most_values) return;
  throw Refusal(413, fmt::format("the answer would be over the limit of {} values; send fewer rows",
                                 call.most_values));
}

Call read_rows(const Servable& model, const JsonValue& body, u64 most_rows) {
  const JsonValue* const given = body.find("rows");
  require(given != nullptr, R"(the body needs rows, as in {{"rows": [{{"column": "value"}}]}})");
  Call call;
  body.for_members("the body", [&](std::string_view key, const JsonValue& value) {
    if (key == "rows" || (model.recommender() != nullptr && read_rule(key, value, call.rules)))
      return;
    fail(ErrorCode::bad_input, "the body has {}, and may have only: rows{}", shown(key),
         model.recommender() != nullptr ? ", top, count, keep_seen, only, exclude, where" : "");
  });
  const std::vector<const JsonValue*> rows = given->items("'rows'");
  make_rows(model, rows.size(), most_rows, call);
  const u64 width = model.inputs.size();
  for (u64 row = 0; row < rows.size(); ++row)
    RowMembers{model, row, std::span(call.cells).subspan(row * width, width)}.read(*rows[row], "");
  return call;
}

}  // namespace weft::serve
