#include "weft/data/encode/tallies.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace weft {

Tallies::Tallies(u64 width, std::vector<u32> keys, std::vector<float> sums,
                 std::vector<std::uint8_t> idle)
    : width_(width),
      keys_(std::move(keys)),
      sums_(std::move(sums)),
      idle_(std::move(idle)),
      shift_(32 - static_cast<int>(std::bit_width(keys_.size() / 4))) {
  starts_.resize((u64{1} << (32 - shift_)) + 1);
  for (const u64 key : keys_) ++starts_[(key >> shift_) + 1];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
}

std::span<const float> Tallies::find(u32 key) const {
  const u64 run = u64{key} >> shift_;
  const auto end = keys_.begin() + starts_[run + 1];
  const auto found = std::lower_bound(keys_.begin() + starts_[run], end, key);
  if (found == end || *found != key) return {};
  return std::span(sums_).subspan((found - keys_.begin()) * width_, width_);
}

}  // namespace weft
