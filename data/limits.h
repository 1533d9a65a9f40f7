#pragma once

#include "weft/runtime/base.h"

namespace weft {

constexpr u64 kMaxCellBytes = u64{1} << 20;
constexpr u64 kMaxRowBytes = u64{64} << 20;
constexpr u64 kMaxColumns = 65536;
/// Past so many, JSON Lines may make kMostExpansion cells for each value that they hold.
constexpr u64 kFreeJsonCells = u64{1} << 22;
constexpr u64 kMaxClasses = 100000;
constexpr u64 kMaxLabels = 4096;         ///< Of a multi-label target.
constexpr u64 kMaxDimensions = 16384;    ///< Of a column of vectors.
constexpr u64 kMaxTerms = u64{1} << 18;  ///< That one run learns for a column of text.
constexpr u64 kMaxQuantiles = 256;
constexpr u64 kMaxTableRows = 0xffffffff;

}  // namespace weft
