#pragma once

#include "weft/data/load.h"

namespace weft {

/// A few numbers that stand for each row's target, for what is learnt from means: the standardised
/// value, or whether the row has each of the commonest classes.
class TargetValues {
 public:
  /// `classes` is what classes() was for the training rows.
  TargetValues(Dataset rows, std::vector<u32> classes);
  /// Of the training rows.
  explicit TargetValues(const TrainingData& data);

  /// Empty for one target with the squared loss. For several targets or another loss, each entry is
  /// kOfColumn, a column of Dataset::targets above kClassBits, and its class plus 1 or else 0.
  const std::vector<u32>& classes() const { return classes_; }
  /// Keeps such a list true when `count` columns are inserted before the column `at`.
  static void insert_columns(std::vector<u32>& classes, u64 at, u64 count) {
    for (u32& entry : classes)
      entry += entry >= (kOfColumn | at << kClassBits) ? count << kClassBits : 0;
  }
  /// Whether the first value is one of 0 and 1.
  bool has_class() const {
    return !classes_.empty() && (classes_[0] < kOfColumn || classes_[0] % (1U << kClassBits) > 0);
  }
  u64 width() const { return std::max<u64>(classes_.size(), 1); }
  float weight(u64 row) const { return rows_.weights.empty() ? 1 : rows_.weights[row]; }
  float value(u64 row, u64 index) const {
    if (!stand_ins_.empty()) return value_in_column(row, index);
    const float target = rows_.targets[row];
    return classes_.empty() ? target : target == static_cast<float>(classes_[index]) ? 1 : 0;
  }
  std::vector<float> means() const;

 private:
  static constexpr u32 kOfColumn = 1U << 31;
  static constexpr u32 kClassBits = 17;

  static std::vector<u32> choose(const TrainingData& data);
  float value_in_column(u64 row, u64 index) const;

  Dataset rows_;
  std::vector<u32> classes_;
  std::vector<float> stand_ins_;  ///< The means, for the rows that lack a target.
};

}  // namespace weft
