#include "weft/data/encode/target_values.h"

#include <algorithm>
#include <numeric>

namespace weft {

TargetValues::TargetValues(const TrainingData& data) : rows_(data.train) {
  constexpr u64 kMostClasses = 3;
  const u64 all = data.schema.classes().size();
  if (all == 0) return;
  std::vector<u64> counts(all);
  for (const float target : rows_.targets) ++counts.at(static_cast<u64>(target));
  classes_.resize(all);
  std::iota(classes_.begin(), classes_.end(), 0);
  std::ranges::stable_sort(classes_, [&](u32 a, u32 b) { return counts[a] > counts[b]; });
  // The last class's share follows from the others'.
  classes_.resize(std::min(all - 1, kMostClasses));
}

std::vector<float> TargetValues::means() const {
  std::vector<float> means;
  for (u64 index = 0; index < width(); ++index) {
    double total = 0;
    double weights = 0;
    for (u64 row = 0; row < rows_.rows; ++row) {
      total += weight(row) * value(row, index);
      weights += weight(row);
    }
    means.push_back(weights > 0 ? static_cast<float>(total / weights) : 0);
  }
  return means;
}

}  // namespace weft
