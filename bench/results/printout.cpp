#include "weft/bench/results/printout.h"

#include "weft/support/text.h"

namespace weft::bench {

std::string Printout::safe(const std::string& text) const {
  std::string result;
  for (const char c : printable(text)) {
    if (as_markdown_ && std::string_view("\\`*_[]<>|~&#$").find(c) != std::string_view::npos)
      result += '\\';
    result += c;
  }
  return result;
}

void Printout::add_block(const std::string& block) {
  if (!block.empty()) text_ += (text_.empty() ? "" : "\n") + block;
}

void Printout::lines(const std::vector<std::string>& lines) {
  std::string block;
  for (const std::string& line : lines) {
    if (!line.empty()) block += (as_markdown_ && lines.size() > 1 ? "- " : "") + safe(line) + "\n";
  }
  add_block(block);
}

void Printout::list(const std::string& heading, const std::vector<std::string>& items) {
  std::string block;
  for (const std::string& item : items) block += (as_markdown_ ? "- " : "  ") + safe(item) + "\n";
  if (!items.empty()) add_block(safe(heading) + ":\n" + block);
}

void Printout::table(const TextTable& table) {
  if (table.rows.empty()) return;
  if (!as_markdown_) return add_block(to_text(table));
  const TextTable shown = table.pruned();
  const auto row_of = [&](const std::vector<std::string>& cells) {
    std::string row;
    for (const std::string& cell : cells) row += "| " + safe(cell) + " ";
    return row + "|\n";
  };
  std::string block = row_of(shown.header);
  for (std::size_t column = 0; column < shown.header.size(); ++column)
    block += shown.is_text(column) ? "|---" : "|--:";
  block += "|\n";
  for (const std::vector<std::string>& row : shown.rows) block += row_of(row);
  add_block(block);
}

void Printout::verbatim(const std::string& text) {
  add_block(as_markdown_ ? "```\n" + text + "```\n" : text);
}

}  // namespace weft::bench
