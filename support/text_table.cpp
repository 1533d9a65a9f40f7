#include "weft/support/text_table.h"

#include <algorithm>
#include "weft/support/text.h"

namespace weft {
namespace {

std::size_t shown_width(std::string_view text) {
  return std::ranges::count_if(text, [](char c) { return (c & 0xc0) != 0x80; });
}

}  // namespace

TextTable TextTable::pruned() const {
  TextTable kept{.rows = std::vector<std::vector<std::string>>(rows.size()), .text_columns = 0};
  for (std::size_t column = 0; column < header.size(); ++column) {
    const auto fills = [&](const auto& row) { return column < row.size() && !row[column].empty(); };
    if (std::ranges::none_of(rows, fills)) continue;
    kept.header.push_back(header[column]);
    for (std::size_t row = 0; row < rows.size(); ++row)
      kept.rows[row].push_back(fills(rows[row]) ? rows[row][column] : "");
    if (column < text_columns) ++kept.text_columns;
    kept.ends_with_text = is_text(column);
  }
  return kept;
}

std::string to_text(const TextTable& table) {
  TextTable shown = table.pruned();
  shown.rows.insert(shown.rows.begin(), shown.header);
  std::vector<std::size_t> widths(shown.header.size());
  for (const auto& row : shown.rows) {
    for (std::size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], shown_width(row[i]));
  }
  std::string text;
  for (const auto& row : shown.rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - shown_width(row[i]), ' ');
      line += (shown.is_text(i) ? row[i] + padding : padding + row[i]) + "  ";
    }
    text += printable(line.erase(line.find_last_not_of(' ') + 1)) + "\n";
  }
  return text;
}

}  // namespace weft
