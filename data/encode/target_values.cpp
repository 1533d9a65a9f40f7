#include "weft/data/encode/target_values.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace weft {
namespace {

std::vector<u32> commonest_classes(const Dataset& rows, u64 column, u64 classes) {
  std::vector<u64> counts(classes);
  for (u64 i = column; i < rows.targets.size(); i += rows.targets.size() / rows.rows) {
    if (!std::isnan(rows.targets[i])) ++counts.at(static_cast<u64>(rows.targets[i]));
  }
  std::vector<u32> order(classes);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](u32 a, u32 b) { return counts[a] > counts[b]; });
  return order;
}

}  // namespace

std::vector<u32> TargetValues::choose(const TrainingData& data) {
  constexpr u64 kMostValues = 3;
  const std::vector<Target>& targets = data.schema.targets();
  const Target& first = targets[0];
  std::vector<u32> chosen;
  if (targets.size() == 1 && first.task != Task::multilabel &&
      first.loss.kind == Loss::Kind::standard) {
    if (first.classes.empty()) return chosen;
    chosen = commonest_classes(data.train, 0, first.classes.size());
    // The last class's share follows from the others'.
    chosen.resize(std::min(chosen.size() - 1, kMostValues));
    return chosen;
  }
  u32 column = 0;
  for (const Target& target : targets) {
    const u64 classes = target.task == Task::multilabel ? 2 : target.classes.size();
    for (u32 i = 0; i < (targets.size() == 1 ? target.width() : 1); ++i) {
      if (chosen.size() == kMostValues) return chosen;
      const u32 label = classes > 0 ? commonest_classes(data.train, column + i, classes)[0] + 1 : 0;
      chosen.push_back(kOfColumn | (column + i) << kClassBits | label);
    }
    column += target.width();
  }
  return chosen;
}

TargetValues::TargetValues(Dataset rows, std::vector<u32> classes)
    : rows_(std::move(rows)), classes_(std::move(classes)) {
  if (classes_.empty() || classes_[0] < kOfColumn) return;
  stand_ins_.assign(classes_.size(), NAN);
  stand_ins_ = means();
}

TargetValues::TargetValues(const TrainingData& data) : TargetValues(data.train, choose(data)) {}

float TargetValues::value_in_column(u64 row, u64 index) const {
  // The scale of a robust loss leaves outliers as large as they are, and they would swamp a mean.
  constexpr float kLargest = 8;
  const u64 width = rows_.targets.size() / rows_.rows;
  const u64 column = (classes_[index] % kOfColumn) >> kClassBits;
  const u32 label = classes_[index] % (1U << kClassBits);
  const float target = rows_.targets[row * width + std::min(column, width - 1)];
  if (std::isnan(target)) return stand_ins_[index];
  if (label == 0) return std::clamp(target, -kLargest, kLargest);
  return target == static_cast<float>(label - 1) ? 1 : 0;
}

std::vector<float> TargetValues::means() const {
  std::vector<float> means;
  for (u64 index = 0; index < width(); ++index) {
    double total = 0;
    double weights = 0;
    for (u64 row = 0; row < rows_.rows; ++row) {
      if (std::isnan(value(row, index))) continue;
      total += weight(row) * value(row, index);
      weights += weight(row);
    }
    means.push_back(weights > 0 ? static_cast<float>(total / weights) : 0);
  }
  return means;
}

}  // namespace weft
