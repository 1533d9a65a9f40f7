#pragma once

#include <string>
#include <string_view>

namespace weft {

/// In quotes if it holds a line break, a quote or one of `separators`.
std::string csv_cell(std::string_view text, std::string_view separators = ",");

/// A cell that any spreadsheet opens as one piece of text. What would run as a formula gets a ' in
/// front.
std::string spreadsheet_cell(std::string_view text);

}  // namespace weft
