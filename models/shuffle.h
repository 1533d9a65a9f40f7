#pragma once

#include <span>

#include "weft/runtime/random.h"

namespace weft {

/// The order of the rows in one epoch. It is computed, not stored, so a place in it is one number.
///
/// Blocks of neighbouring rows are shuffled, and then the rows within each window of blocks. Data
/// that fits a window is shuffled fully; data on disk is read a window at a time.
class WEFT_API Shuffle {
 public:
  static constexpr u64 kBlockRows = 4096;
  static constexpr u64 kWindowRows = 256 * kBlockRows;

  Shuffle(u64 rows, u64 seed, u64 epoch) : rows_(rows), random_(Random(seed).stream(~epoch)) {}

  /// The rows at places `first`, `first` + 1, ….
  void fill(u64 first, std::span<u64> rows) const;

 private:
  u64 rows_;
  Random random_;
};

}  // namespace weft
