#pragma once

#include <optional>
#include <span>

#include "weft/data/infer/raw_table.h"

namespace weft {

/// Settles, for each column of numbers or dates, which of the two Readings holds: the one given,
/// else the one that its cells show, else the training file's, else that of the other columns.
class Conventions {
 public:
  explicit Conventions(std::span<const RawColumn> columns);

  /// Empty if nothing says.
  std::optional<bool> choose(const RawColumn& column) const;
  /// Whether choose() took points for decimal marks on no evidence, in a column like `29, 2.143`.
  bool may_group_with_points(const RawColumn& column) const;

 private:
  struct Votes {
    u64 usual = 0;
    u64 other = 0;
    std::int64_t unlike_training = 0;  ///< The columns that are, less those that are like it.
  };
  std::array<Votes, 2> votes_;  ///< Of numbers, and of dates.
};

/// What --decimal and the format say of a column of numbers.
void give_decimal_mark(ColumnPlan& plan, const Source& source, const RowOrigin& origin);

[[noreturn]] void fail_ambiguous(const RawColumn& column);
/// Throws if a cell was not valid in the file's encoding.
void check_text(const RawColumn& column);

/// Tells of rows skipped and cells that could not be read. Refuses a column that is mostly those.
void review_reading(const RawTable& table, bool is_training, Notes& notes);

}  // namespace weft
