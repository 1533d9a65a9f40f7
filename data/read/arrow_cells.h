#pragma once

#include "weft/data/read/rows.h"
#include "weft/support/arrow_interface.h"

namespace weft {

/// A column of an Arrow table, or a member of a struct in it.
struct ArrowField {
  std::string name;
  const arrow_c::Schema* type = nullptr;
  std::vector<std::int64_t> path;  ///< From child to child; empty if the batches are the column.
  FrameColumn::Role role = FrameColumn::Role::data;
  bool is_category = false;  ///< To pandas.
  /// The start and the step of a pandas RangeIndex, which has no array.
  std::optional<std::pair<std::int64_t, std::int64_t>> range;
};

/// In order, with each struct before its members.
std::vector<ArrowField> arrow_fields(const arrow_c::Schema& table);

struct ArrowBatches {
  arrow_c::Owned<arrow_c::Schema> type;
  std::vector<arrow_c::Owned<arrow_c::Array>> arrays;
  std::vector<std::int64_t> starts = {0};  ///< The rows before each array, and then all.
};

struct ArrowColumn {
  std::shared_ptr<const ArrowBatches> batches;
  ArrowField field;
};

/// Reads the values of one Arrow field. Parquet files and frames both come through here, and so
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
    period,
    date,
    text,
    binary,
    uuid,
    list,
    group,
    coded
  };

  /// Throws if Weft has no use for the type.
  ArrowCells(ArrowField field, ReadingRules rules);

  Kind kind() const { return kind_; }
  StatedColumn stated() const;

  /// The field's own array and its row there, or no array for a null.
  std::pair<const arrow_c::Array*, std::int64_t> find(const arrow_c::Array& batch,
                                                      std::int64_t row) const;
  /// For the kinds `real` and `duration`, which is in seconds.
  double number(const arrow_c::Array& array, std::int64_t row) const;
  std::int64_t whole(const arrow_c::Array& array, std::int64_t row) const;
  /// Appends a value as a CSV file would hold it. False for a null.
  bool append(std::string& cell, const arrow_c::Array& batch, std::int64_t row,
              std::int64_t rows_before = 0) const;

 private:
  bool read_format(std::string_view format);
  bool read_time_format(std::string_view format);
  void read_extension(const arrow_c::Schema& type);
  std::string_view bytes(const arrow_c::Array& array, std::int64_t row) const;
  std::pair<std::int64_t, std::int64_t> extent(const arrow_c::Array& array, std::int64_t row) const;
  void append_value(std::string& cell, const arrow_c::Array& array, std::int64_t row) const;

  ArrowField field_;
  ReadingRules rules_;
  Kind kind_ = Kind::none;
  u32 size_ = 0;  ///< Of a number, or else of an offset.
  bool is_signed_ = true;
  bool is_view_ = false;
  std::int64_t fixed_ = 0;  ///< The length of each value, or a decimal's scale.
  char period_ = 0;         ///< The first letter of a pandas frequency.
  std::int64_t ticks_ = 1;  ///< In a second; 0 for days.
  std::optional<TimeZone> zone_;
  std::vector<ArrowCells> children_;
};

}  // namespace weft
