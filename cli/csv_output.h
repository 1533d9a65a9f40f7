#pragma once

#include <string>
#include <string_view>

#include "weft/cli/command_line.h"
#include "weft/support/csv.h"

// Programs join on the ids in a command's CSV, so they are exact unless the user asks otherwise.
namespace weft::cli {

inline Flag spreadsheet_flag() {
  return {"spreadsheet", Takes::nothing, "",
          "Put a ' before text that a spreadsheet would run as a formula"};
}

/// A function from text to its cell.
inline auto cell_writer(const Arguments& arguments) {
  return [guarded = arguments.has("spreadsheet")](std::string_view text) {
    const bool is_negative_number =
        text.size() > 1 && text[0] == '-' &&
        text.find_first_not_of("0123456789.", 1) == std::string_view::npos;
    return guarded && !is_negative_number ? spreadsheet_cell(text) : csv_cell(text);
  };
}

}  // namespace weft::cli
