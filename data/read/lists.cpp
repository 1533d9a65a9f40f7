#include "weft/data/read/cell_values.h"
#include "weft/data/read/cursor.h"

namespace weft {
namespace {

bool is_quote(char c) { return c == '"' || c == '\''; }

/// What stands between the quotes, with its escapes as they are.
std::optional<std::string_view> take_quoted_item(std::string_view& text) {
  size_t close = 1;
  while (close < text.size() && text[close] != text[0]) close += text[close] == '\\' ? 2 : 1;
  if (close >= text.size()) return std::nullopt;
  return std::exchange(text, text.substr(close + 1)).substr(1, close - 1);
}

}  // namespace

std::optional<std::vector<std::string_view>> printed_items(std::string_view cell, bool with_nulls) {
  if (cell.size() < 2 || (cell.back() != ']' && cell.back() != '}' && cell.back() != ')'))
    return std::nullopt;
  if (cell == "set()" || cell == "character(0)") cell = "[]";
  const char close = cell.back();
  if (close == ')') take_prefix(cell, "c");
  if (!take_prefix(cell, close == ']' ? "[" : close == '}' ? "{" : "(")) return std::nullopt;
  cell = trimmed(cell.substr(0, cell.size() - 1));
  // NumPy writes no commas. Words in round brackets are a remark, as in "(no genres listed)".
  const bool has_commas = cell.find(',') != std::string_view::npos;
  const bool has_numbers = !cell.empty() && (is_digit(cell[0]) || cell[0] == '-');
  if (close == ')' && !cell.empty() && !is_quote(cell[0]) && !(has_numbers && has_commas))
    return std::nullopt;
  const bool splits_at_blanks =
      !has_commas && (has_numbers || is_one_of(cell.substr(0, 4), "True Fals"));

  std::vector<std::string_view> items;
  while (true) {
    take_while(cell, [](char c) { return c == ',' || c == '\n' || is_blank(c); });
    if (cell.empty()) return items;
    const bool is_wrapped = cell.starts_with("np.") && cell.find('(') + 1 < cell.size();
    if (is_wrapped) cell.remove_prefix(cell.find('(') + 1);  // np.int64(7)
    std::optional<std::string_view> item;
    if (is_quote(cell[0])) {
      item = take_quoted_item(cell);
    } else {
      item = cell.substr(0, cell.find_first_of(is_wrapped ? ",)" : splits_at_blanks ? " \n" : ","));
      cell.remove_prefix(item->size());
      if (item->find_first_of("[]{}:|") != std::string_view::npos) return std::nullopt;
      if (is_one_of(trimmed(*item), "None null NULL nan NA")) item = "";
    }
    if (!item) return std::nullopt;
    if (is_wrapped) take_prefix(cell, ")");
    if (with_nulls || !trimmed(*item).empty()) items.push_back(trimmed(*item));
  }
}

void append_list_text(std::string& text, std::span<const std::string> items, ReadingRules rules) {
  const auto has = [](const std::string& item, char c) { return item.find(c) != item.npos; };
  const bool is_printed = rules >= ReadingRules::schema4 &&
                          std::ranges::any_of(items, [&](auto& item) { return has(item, '|'); });
  if (is_printed) text += '[';
  for (const std::string& item : items) {
    if (&item != items.data()) text += is_printed ? ',' : '|';
    if (!is_printed) {
      text += item;
      continue;
    }
    const char quote = has(item, '"') ? '\'' : '"';
    text += quote;
    for (const char c : item) text.append(c == quote || c == '\\' ? 1 : 0, '\\') += c;
    text += quote;
  }
  if (is_printed) text += ']';
}

}  // namespace weft
