#pragma once

#include "weft/data/load.h"

namespace weft {

/// A few numbers that stand for each row's target, for what is learnt from means: the standardised
/// value, or whether the row has each of the commonest classes.
class TargetValues {
 public:
  /// `classes` is empty for regression.
  TargetValues(Dataset rows, std::vector<u32> classes)
      : rows_(std::move(rows)), classes_(std::move(classes)) {}
  /// Of the training rows.
  explicit TargetValues(const TrainingData& data);

  const std::vector<u32>& classes() const { return classes_; }
  u64 width() const { return std::max<u64>(classes_.size(), 1); }
  float weight(u64 row) const { return rows_.weights.empty() ? 1 : rows_.weights[row]; }
  float value(u64 row, u64 index) const {
    const float target = rows_.targets[row];
    return classes_.empty() ? target : target == static_cast<float>(classes_[index]) ? 1 : 0;
  }
  std::vector<float> means() const;

 private:
  Dataset rows_;
  std::vector<u32> classes_;
};

}  // namespace weft
