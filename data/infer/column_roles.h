#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "weft/data/infer/target_roles.h"
#include "weft/data/read/cell_values.h"

namespace weft {

/// What the options say of one column.
struct ColumnRole {
  std::optional<CellType> type;
  bool ignored = false;
  bool required = false;  ///< Named by an option, and so never left out as useless.
  bool shares = false;    ///< It has ids, one or several in each cell.
  std::string separator;  ///< If one is named.
  std::optional<bool> month_first;
  std::optional<bool> remembered;  ///< ColumnPlan::remembered.
  Pooling pooling = Pooling::mean;
  u64 min_count = 1;
  u64 hash_buckets = 0;
  bool only_splits = false;  ///< It is read for --split-by, but is no input.
  std::array<bool, kValuePartNames.size()> ignored_parts{};
  bool is_text = false;
  bool is_categorical = false;  ///< By an option or its stated type, and so not inferred as text.
};

struct CrossRole {
  std::string name;
  std::vector<std::string> inputs;  ///< Each a column, or a date part such as "day.month".
  u64 hash_buckets = 0;
};

/// ColumnOptions, checked and matched with a file's columns.
struct ColumnRoles {
  ColumnNames names;
  std::vector<ColumnRole> columns;
  TargetRoles targets;
  std::optional<u32> weight;
  std::string split_by;
  std::vector<CrossRole> crosses;
  std::vector<std::vector<std::string>> shares;
  std::vector<std::string> keep;     ///< ReadPlan::keep.
  std::set<std::string> marker_ids;  ///< Words such as NA that are known to be ids.

  bool is_target(u32 column) const { return targets.of(column) != nullptr; }
  const ColumnRole& of(std::string_view name) const {
    return columns[names.find(name).value_or(0)];
  }
};

/// The columns that `options` plainly name.
Expectation expectation_of(const ColumnOptions& options);

/// The column that an entry of --dates names, and whether it says that the month is first.
std::pair<std::string, std::optional<bool>> date_entry(const std::string& entry,
                                                       const RowOrigin& origin);

ColumnRoles assign_roles(const ColumnOptions& options, const RowOrigin& origin);

}  // namespace weft
