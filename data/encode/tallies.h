#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "weft/runtime/base.h"

namespace weft {

/// What the training rows add up to, for each combination of ids that they had: their weight, and
/// then their weighted sum of each target value.
class Tallies {
 public:
  /// `keys` rise, and each has `width` sums. `idle` is empty, or as SchemaTable::idle for each key.
  Tallies(u64 width, std::vector<u32> keys, std::vector<float> sums,
          std::vector<std::uint8_t> idle);

  u64 width() const { return width_; }
  const std::vector<u32>& keys() const { return keys_; }
  const std::vector<float>& sums() const { return sums_; }
  const std::vector<std::uint8_t>& idle() const { return idle_; }

  /// Empty for a key that no row had.
  std::span<const float> find(u32 key) const;

 private:
  u64 width_;
  std::vector<u32> keys_;
  std::vector<float> sums_;
  std::vector<std::uint8_t> idle_;
  /// Keys are hashes, so their top bits all but say where they lie.
  std::vector<u32> starts_;
  int shift_;
};

}  // namespace weft
