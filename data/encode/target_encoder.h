#pragma once

#include "weft/data/infer/labels.h"

namespace weft {

/// Turns the target columns of a RawTable into Dataset::targets. Both arguments must outlive it.
class TargetEncoder {
 public:
  TargetEncoder(const std::vector<Target>& targets, const RawTable& table);

  /// The values in a row; 0 if the table was read without its targets.
  u64 width() const { return width_; }
  /// Must be called when the table's dictionaries have grown, before anything else.
  void map_new_codes();
  void forget_codes();

  /// Writes these rows of the block to `values`, from its row `first_row` on.
  void encode(const RawBlock& block, std::span<const u32> rows, std::span<float> values,
              u64 first_row) const;

  RowSplit rows_with_unknown_class() const;
  // For messages. Each is empty if there was none.
  const std::string& first_unknown_class() const { return first_unknown_class_; }
  const std::string& unknown_class_error() const { return unknown_class_error_; }
  const std::string& first_unknown_in_list() const { return first_unknown_in_list_; }

 private:
  struct Column {
    const Target& target;
    const RawColumn& raw;
    u64 first;  ///< Its place in a row.
    LabelEncoder labels;
    std::vector<float> by_code;
  };

  static void encode_cell(const Column& column, const RawBlock& block, u32 row, float* values);

  const RawTable& table_;
  std::vector<Column> columns_;
  u64 width_ = 0;
  std::string first_unknown_class_;
  std::string unknown_class_error_;
  std::string first_unknown_in_list_;
};

}  // namespace weft
