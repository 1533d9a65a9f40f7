#include "weft/models/inference/value_counts.h"

#include <algorithm>
#include <bit>

namespace weft {

void ValueCounts::add(float value, double weight) {
  if (weight <= 0) return;
  // Most targets have few values, which are then found where they are.
  for (u64 i = 0; i < std::min<u64>(counts_.size(), 4); ++i) {
    if (counts_[i].value != value) continue;
    counts_[i].weight += weight;
    return;
  }
  counts_.push_back({value, weight});
  if (counts_.size() >= 2 * merged_ + 256) merge();
}

void ValueCounts::merge() {
  constexpr u64 kMostValues = u64{1} << 17;
  std::ranges::sort(counts_, {}, &Count::value);
  for (;; ++dropped_bits_) {
    const auto key = [&](const Count& count) {
      return std::bit_cast<u32>(static_cast<float>(count.value)) >> dropped_bits_;
    };
    merged_ = 0;
    for (const Count count : counts_) {
      if (merged_ == 0 || key(counts_[merged_ - 1]) != key(count)) {
        counts_[merged_++] = count;
        continue;
      }
      Count& last = counts_[merged_ - 1];
      last.weight += count.weight;
      last.value += (count.value - last.value) * count.weight / last.weight;
    }
    counts_.resize(merged_);
    if (merged_ <= kMostValues) return;
  }
}

std::span<const ValueCounts::Count> ValueCounts::rising() {
  merge();
  return counts_;
}

}  // namespace weft
