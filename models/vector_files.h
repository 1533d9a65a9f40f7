#pragma once

#include <string>
#include <vector>

#include "weft/runtime/base.h"

namespace weft {

/// Ids with a vector each.
struct Vectors {
  std::vector<std::string> ids;
  u64 width = 0;
  std::vector<float> values;  ///< Row-major.
};

/// `tsv` and `npy` hold the numbers alone, and their ids go one to a line in ids_path().
enum class VectorFormat { tsv, word2vec, npy };

/// .tsv and .npy by their endings, and word2vec text for any other.
WEFT_API VectorFormat vector_format_of(const std::string& path);
/// "users.ids.tsv" for "users.npy".
WEFT_API std::string ids_path(const std::string& path);

WEFT_API void write_vectors(const std::string& path, VectorFormat format, const Vectors& vectors);
/// Tells the format from the content. Also takes word2vec text with no first line, as GloVe has.
WEFT_API Vectors read_vectors(const std::string& path);

}  // namespace weft
