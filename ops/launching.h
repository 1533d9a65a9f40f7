#pragma once

#include <algorithm>
#include <bit>

#include "weft/ops/optimizer/optimizer.h"
#include "weft/runtime/profiler.h"

// The host's side of common.kernel and product.kernel.
namespace weft {

constexpr u32 kGroupSize = 256;
constexpr u32 kTile = 64;  ///< Of a packed product.
constexpr u32 kTileItems = 128;

constexpr u64 fours_in(u64 columns) { return ceil_div(columns, 4); }

constexpr Grid grid_of_items(u64 items) { return {ceil_div(items, kGroupSize), kGroupSize}; }

/// An item for every four elements of each row.
constexpr Grid grid_of_fours(u64 rows, u64 columns) {
  return grid_of_items(rows * fours_in(columns));
}

/// For a sum of squares over up to `elements`: a group for each partial sum that is worth one.
constexpr Grid grid_of_partials(u64 elements) {
  static_assert(kNormPartials <= kGroupSize, "one group clears the unused partial sums");
  return {std::clamp<u64>(grid_of_fours(1, elements).groups, 1, kNormPartials), kGroupSize};
}

/// The power of two that covers `count`, or `limit` if that is less.
constexpr u32 power_of_two_for(u64 count, u64 limit) {
  return static_cast<u32>(std::min(std::bit_ceil(count), limit));
}

constexpr u32 finish_steps(bool accumulate, bool bias = false, bool relu = false,
                           bool mask = false) {
  return (accumulate ? 1U : 0U) | (bias ? 2U : 0U) | (relu ? 4U : 0U) | (mask ? 8U : 0U);
}

inline u64 words_in(const Tensor& tensor) {
  return tensor.size() * element_bytes(tensor.type()) / Tensor::kElementBytes;
}

/// An op for profiled(), with the elements it must read or write at least once.
constexpr ProfileEvent op_event(std::string_view name, u64 flops, u64 elements) {
  return {.name = name,
          .flops = static_cast<double>(flops),
          .bytes = static_cast<double>(elements * Tensor::kElementBytes)};
}

}  // namespace weft
