#pragma once

#include <memory>
#include <span>
#include <vector>

#include "weft/ops/embedding/id_shape.h"

namespace weft {

enum class Task { binary, multiclass, regression, ranking, multilabel };

/// What one encoded sample holds.
struct InputShape {
  IdShape ids;
  u32 numbers = 0;
  u32 targets = 1;
};

/// The ids of one pooled field: row r has ids[offsets[r]] up to ids[offsets[r + 1]].
struct Bags {
  std::span<const u64> offsets;
  std::span<const u32> ids;
};

/// Encoded rows, in memory or mapped from disk. Copies share the storage. Arrays are row-major, so
/// that a shuffled batch costs one cache miss for each row and array.
struct Dataset {
  u64 rows = 0;
  std::span<const u32> ids;        ///< For each row, one id for each field without pooling.
  std::vector<Bags> bags;          ///< For each pooled field, in field order.
  std::span<const float> numbers;  ///< For each row, InputShape::numbers finite values.
  /// For each row, InputShape::targets values: for each target its class index, its standardised
  /// value, or 0 or 1 for each of its labels. NaN where a row lacks one of several targets. Empty
  /// when only predicting.
  std::span<const float> targets;
  std::span<const float> weights;  ///< Empty when all are 1.
  std::shared_ptr<const void> storage;
};

}  // namespace weft
