#pragma once

#include <span>
#include <vector>

#include "weft/runtime/device.h"

namespace weft {

/// A few neighbouring work-items, which add some of one row's entries to a partial sum that has the
/// line's own number. A row's lines are neighbours in one group.
struct SumLine {
  /// In `lines`: the range is of partial sums from an earlier launch, and not of entries.
  static constexpr u32 kSumsPartials = 1U << 31;

  u32 row = 0;
  u32 begin = 0;
  u32 end = 0;
  u32 lines = 0;  ///< In a row's first line, which adds up their partial sums, how many it has.
};

/// Shares out the sums of rows with very different numbers of entries, so that no item loops long.
struct SumLines {
  static constexpr u32 kInGroup = 16;

  /// Row i has the entries from starts[i] to starts[i + 1], each of `width` elements.
  SumLines(const DeviceInfo& device, std::span<const u32> starts, u64 width);

  std::vector<SumLine> lines;  ///< Whole groups of them.
  /// The first so many, for the rows that one group would take too long over, need a launch of
  /// their own.
  u32 early = 0;
};

}  // namespace weft
