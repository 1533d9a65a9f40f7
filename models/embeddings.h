#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "weft/models/model.h"
#include "weft/models/vector_files.h"

namespace weft {

/// A column's ids and their vectors, without out-of-vocabulary row 0. A hashed column's ids are its
/// bucket numbers. An ensemble gives its first member's.
WEFT_API Vectors embeddings_of(const Model& model, std::string_view column);

struct Neighbor {
  std::string id;
  double similarity = 0;  ///< The cosine.
};

/// The `count` other ids whose vectors point most nearly the way this one's does, nearest first.
WEFT_API std::vector<Neighbor> nearest_neighbors(const Vectors& vectors, std::string_view id,
                                                 u64 count);

}  // namespace weft
