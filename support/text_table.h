#pragma once

#include <string>
#include <vector>

namespace weft {

/// Cells for a terminal or a page.
struct TextTable {
  std::vector<std::string> header;
  std::vector<std::vector<std::string>> rows;
  std::size_t text_columns = 1;  ///< So many columns are aligned left; the others hold figures.
  bool ends_with_text = false;

  /// Without the columns that no row fills.
  TextTable pruned() const;
  bool is_text(std::size_t column) const {
    return column < text_columns || (ends_with_text && column + 1 == header.size());
  }
};

/// Aligned columns.
std::string to_text(const TextTable& table);

}  // namespace weft
