#pragma once

#include <vector>

#include "weft/runtime/base.h"

namespace weft {

/// How a field's rows become one vector. `none` marks a field with exactly one id in each sample;
/// the others take a bag of any length, and give zeros for an empty one.
/// `sqrtn` divides the sum by the square root of the count.
enum class Pooling : u32 { none, sum, mean, sqrtn };

/// Whether what an id counts for depends on the length of its bag.
constexpr bool is_scaled(Pooling pooling) { return pooling >= Pooling::mean; }

/// One ID input of a network. Several fields may share a table.
struct IdField {
  u32 table = 0;
  Pooling pooling = Pooling::none;
};

struct IdShape {
  std::vector<u64> table_rows;  ///< Each at most 2^32 - 1.
  std::vector<IdField> fields;
};

}  // namespace weft
