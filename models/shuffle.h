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

  /// Rows that make up sequences of one length move together, as single rows otherwise do.
  Shuffle(u64 rows, u64 seed, u64 epoch, u64 sequence_length = 1)
      : rows_(rows / sequence_length),
        length_(sequence_length),
        random_(Random(seed).stream(~epoch)) {}

  /// The rows at places `first`, `first` + 1, ….
  void fill(u64 first, std::span<u64> rows) const;

 private:
  void fill_singly(u64 first, std::span<u64> rows) const;

  u64 rows_;
  u64 length_;
  Random random_;
};

}  // namespace weft
