#pragma once

#include <optional>
#include <span>

#include "weft/data/infer/scanner.h"

namespace weft {

/// Reads a column's sampled cells as numbers, or as dates.
Evidence sample_evidence(Scanner& scanner, const std::string& column, const char* wanted_by,
                         const MissingCells& missing, bool as_dates, bool dates_expected = true);

/// Settles, for each column of numbers or dates, which of the two Readings holds.
class Conventions {
 public:
  Conventions(const ReadOptions& options, std::span<const RawColumn> columns);

  /// Empty if the column has cells that could be either. `month_first` is what the user or the
  /// model says of a date column.
  std::optional<bool> choose(const RawColumn& column, std::optional<bool> month_first) const;
  /// Whether choose() took points for decimal marks on no evidence, in a column like `29, 2.143`.
  bool may_group_with_points(const RawColumn& column) const;

 private:
  std::optional<bool> given_comma_;
  std::optional<bool> file_comma_;
};

[[noreturn]] void fail_ambiguous(const RawColumn& column);

/// Tells of rows skipped and cells that could not be read. Refuses a column that is mostly those.
void review_reading(const RawTable& table, const ReadOptions& options, Notes& notes);

}  // namespace weft
