#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "weft/models/model.h"
#include "weft/models/vector_files.h"

namespace weft {

/// A column's ids and their vectors, without the out-of-vocabulary row. Those of a hashed column
/// are named `<bucket:K/N>`, and the missing id `<missing>`. An ensemble gives its first member's.
WEFT_API Vectors embeddings_of(const Model& model, std::string_view column);

struct Neighbor {
  std::string id;
  double similarity = 0;  ///< The cosine.
};

/// The `count` other ids whose vectors point most nearly the way this one's does, nearest first.
/// Among the vectors of a hashed column, an id stands for its bucket.
WEFT_API std::vector<Neighbor> nearest_neighbors(const Vectors& vectors, std::string_view id,
                                                 u64 count);

}  // namespace weft
