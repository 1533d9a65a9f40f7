#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weft/data/read/dictionary.h"

namespace weft {

/// Finds columns by name: exactly, or else by a looser spelling, if that leaves one.
class ColumnNames {
 public:
  ColumnNames() = default;
  explicit ColumnNames(std::vector<std::string> names);

  const std::vector<std::string>& all() const { return names_; }
  std::optional<u32> find(std::string_view name) const;

 private:
  std::vector<std::string> names_;
  TextMap<u32> columns_;  ///< For each spelling; kAbsent if it fits several.
};

/// "c1" for column 0: the name of a column that has none.
std::string positional_name(u64 column);
bool is_positional_name(std::string_view name);

/// True for names such as user_id, MGR_ID, movieId and zip.
bool names_an_id(std::string_view name);
/// True for names such as rating and price.
bool names_a_quantity(std::string_view name);
bool names_a_date(std::string_view name);
/// True for those, and for names such as week_id and month_no.
bool names_a_period(std::string_view name);

}  // namespace weft
