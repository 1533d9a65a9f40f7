#pragma once

#include <functional>
#include <span>
#include <string>

#include "weft/models/embeddings.h"

// A column's vectors can be most of a large model, so the commands pass them through in pieces.
namespace weft {

struct VectorRows {
  u64 count = 0;
  u64 width = 0;
  std::function<std::string(u64 index)> id;
  /// Fills `values` with whole vectors, from that index on.
  std::function<void(u64 first, std::span<float> values)> read;

  /// Refers to `vectors`.
  static VectorRows of(const Vectors& vectors);
  /// Those of embeddings_of(), straight from a model's file.
  static VectorRows of(const std::string& model_path, std::string_view column);

  /// Visits all in order, about a megabyte at a time.
  void for_pieces(FunctionRef<void(u64 first, std::span<const float> values)> visit) const;
};

void write_vectors(const std::string& path, VectorFormat format, const VectorRows& vectors);
std::vector<Neighbor> nearest_neighbors(const VectorRows& vectors, std::string_view id, u64 count);

}  // namespace weft
