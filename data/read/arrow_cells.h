#pragma once

#include <cctz/time_zone.h>

#include "weft/data/read/rows.h"
#include "weft/support/arrow_interface.h"

namespace weft {

/// Reads the values of one Arrow type. Parquet files and frames both come through here, and so
/// mean the same. A `row` does not include the array's offset.
class ArrowCells {
 public:
  enum class Kind {
    none,
    truth,
    integer,
    natural,
    real,
    decimal,
    duration,
    clock,
    date,
    text,
    binary,
    list,
    group,
    coded
  };

  /// Throws if Weft has no use for the type.
  ArrowCells(const arrow_c::Schema& type, const std::string& column);

  /// Moments stay in UTC, and durations in their own unit, as a schema of version 1 had them.
  void keep_times_as_stored();

  Kind kind() const { return kind_; }
  /// The bytes of a number.
  u32 size() const { return size_; }
  StatedColumn stated() const;

  bool is_null(const arrow_c::Array& array, std::int64_t row) const;
  /// For the kinds from `truth` to `date`, but for `decimal`. Times are in seconds, on the local
  /// clock.
  double number(const arrow_c::Array& array, std::int64_t row) const;
  std::int64_t whole(const arrow_c::Array& array, std::int64_t row) const;
  /// Writes a value as a CSV file would hold it.
  void append(std::string& cell, const arrow_c::Array& array, std::int64_t row) const;

 private:
  bool read_format(std::string_view format);
  bool read_time_format(std::string_view format);
  std::string_view bytes(const arrow_c::Array& array, std::int64_t row) const;
  std::pair<std::int64_t, std::int64_t> extent(const arrow_c::Array& array, std::int64_t row) const;

  Kind kind_ = Kind::none;
  u32 size_ = 0;  ///< Of a number, or else of an offset.
  bool is_signed_ = true;
  bool is_view_ = false;
  std::int64_t fixed_ = 0;  ///< The length of each value, or a decimal's scale.
  std::int64_t ticks_ = 1;  ///< In a second; 0 for days.
  std::optional<cctz::time_zone> zone_;
  std::vector<ArrowCells> children_;
};

/// The columns in which pandas has saved a frame's index. They are no part of its data.
std::vector<std::string> pandas_index_columns(const arrow_c::Schema& table);

}  // namespace weft
