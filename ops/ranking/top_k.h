#pragma once

#include "weft/runtime/device.h"

namespace weft {

/// In the places that are left when there are fewer than k items to offer. Its score is -infinity.
constexpr u32 kNoItem = ~u32{0};

/// All tensors are contiguous, and those that name items hold u32 rows of `items`.
struct Search {
  Tensor queries;
  Tensor items;        ///< Of any element type.
  Tensor scales;       ///< Of int8 items.
  Tensor candidates;   ///< Rising. If absent, all items are.
  Tensor skip_starts;  ///< queries + 1 indices into `skipped`; absent if no query skips any.
  Tensor skipped;      ///< For each query in turn, rising.
  Tensor biases;       ///< What each item adds to its scores; may be absent.

  u64 count() const { return candidates ? candidates.size() : items.rows(); }
};

/// For each query, the k = best.columns() items with the largest dot products plus biases, best
/// first, and among equals the lower row. It never holds all the scores. A score has the same bits
/// wherever its query and its item lie.
void top_k(Device& device, const Search& search, const Tensor& best, const Tensor& scores);

}  // namespace weft
