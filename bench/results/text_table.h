#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "weft/bench/results/result.h"

// How results are put into words, for terminals and pages alike.
namespace weft::bench {

struct Table {
  std::vector<std::string> header;
  std::vector<std::vector<std::string>> rows;
  std::size_t text_columns = 1;  ///< So many columns are aligned left; the others hold figures.
  bool ends_with_text = false;

  /// Without the columns that no row fills.
  Table pruned() const;
  bool is_text(std::size_t column) const {
    return column < text_columns || (ends_with_text && column + 1 == header.size());
  }
};

/// Aligned columns.
std::string to_text(const Table& table);

/// Control characters become spaces, so that a name from a file cannot drive a terminal.
std::string printable(std::string text);

/// Three significant digits: "12.3k", "4.56 GB/s".
std::string with_prefix(double value, std::string_view unit = "");
/// "12.3 µs".
std::string as_duration(double seconds);
/// "12%".
std::string as_percent(double share);
/// "1.23×".
std::string as_factor(double factor);
/// "12.3 ms ± 2%".
std::string with_spread(const std::string& text, double mean, Figure sd);

/// "wide, batch 1024, size 50": all that is not the usual.
std::string describe(const Case& spec);

/// A row for each result.
Table results_table(const std::vector<Result>& results);

}  // namespace weft::bench
