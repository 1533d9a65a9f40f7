#include "weft/support/csv.h"

namespace weft {

std::string csv_cell(std::string_view text, std::string_view separators) {
  constexpr auto kNone = std::string_view::npos;
  if (text.find_first_of("\"\r\n") == kNone && text.find_first_of(separators) == kNone)
    return std::string(text);
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

std::string spreadsheet_cell(std::string_view text) {
  const std::string guard = text.find_first_of("=+-@\t\r") == 0 ? "'" : "";
  return csv_cell(guard + std::string(text), ",;\t");
}

}  // namespace weft
