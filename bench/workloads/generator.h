#pragma once

#include <string>
#include <vector>

#include "weft/data/dataset.h"
#include "weft/ops/image/image_shape.h"
#include "weft/runtime/threads.h"

namespace weft::bench {

struct DataRecipe {
  u64 rows = 0;
  std::vector<u64> table_rows;
  u32 bag = 0;  ///< The ids in each bag, or 0 for one id in each field.
  u32 numbers = 0;
  bool uniform_ids = false;  ///< Otherwise P(rank k) ∝ 1/k, with the ranks scattered.
  u64 seed = 0;
  ImageShape image;  ///< If it has pixels, they are the numbers.

  InputShape shape() const;
  bool operator==(const DataRecipe&) const = default;
};

/// Rows with labels from a planted model plus noise. A row depends on the seed and its index
/// alone, and is drawn with exact arithmetic, so every machine makes the same bytes.
Dataset generate(const DataRecipe& recipe, Threads& threads);

/// Writes the rows as CSV with the columns id0…, x0… and label. A bag's ids are joined by '|'.
void write_generated(const DataRecipe& recipe, const std::string& path, Threads& threads);

}  // namespace weft::bench
