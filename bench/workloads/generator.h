#pragma once

#include <optional>
#include <string>
#include <vector>

#include "weft/data/schema_state.h"
#include "weft/ops/image/image_shape.h"
#include "weft/runtime/threads.h"

namespace weft::bench {

/// What makes generated rows like those that a model was trained on.
struct Likeness {
  struct Field {
    u32 table = 0;
    Pooling pooling = Pooling::none;
    IdUsage usage;

    bool operator==(const Field&) const = default;
  };

  std::vector<Field> fields;
  u64 classes = 2;  ///< 0 for regression.
  bool weighted = false;

  bool operator==(const Likeness&) const = default;
};

struct DataRecipe {
  u64 rows = 0;
  std::vector<u64> table_rows;
  u32 bag = 0;  ///< The ids in each bag, or 0 for one id in each field.
  u32 numbers = 0;
  bool uniform_ids = false;  ///< Otherwise P(rank k) ∝ 1/k, with the ranks scattered.
  u64 seed = 0;
  ImageShape image;              ///< If it has pixels, they are the numbers.
  u32 sequence_length = 1;       ///< Above 1, a row's only number is its position in a sequence.
  std::optional<Likeness> like;  ///< In place of one field for each table, and `bag`.

  InputShape shape() const;
  /// At least what one encoded row takes.
  u64 row_bytes() const;
  bool operator==(const DataRecipe&) const = default;
};

/// Rows with labels from a planted model plus noise. A row depends on the seed and its index
/// alone, and is drawn with exact arithmetic, so every machine makes the same bytes.
Dataset generate(const DataRecipe& recipe, Threads& threads);

/// Writes the rows as CSV with the columns id0…, x0… and label. A bag's ids are joined by '|'.
void write_generated(const DataRecipe& recipe, const std::string& path, Threads& threads);

}  // namespace weft::bench
