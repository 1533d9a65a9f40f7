#include "weft/models/embeddings.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "weft/models/inference/row_names.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft {

Vectors embeddings_of(const Model& model, std::string_view column) {
  const Schema& schema = model.schema();
  const u32 table = schema.table_of(column);
  const u64 rows = schema.shape().ids.table_rows[table];
  Vectors vectors{
      .values = model.matrix(fmt::format("{}.{}", kEmbeddingTables, schema.table_name(table)))};
  vectors.width = vectors.values.size() / rows;
  vectors.values.erase(vectors.values.begin(), vectors.values.begin() + vectors.width);
  vectors.ids = row_names(schema, table);
  return vectors;
}

std::vector<Neighbor> nearest_neighbors(const Vectors& vectors, std::string_view id, u64 count) {
  const std::size_t self = find_name(vectors.ids, id).value_or(vectors.ids.size());
  if (self == vectors.ids.size()) {
    fail(ErrorCode::invalid_argument, "the id {} has no vector; the column's ids include {}",
         shown(id), listed(std::span(vectors.ids).first(std::min<std::size_t>(self, 5))));
  }
  const auto dot = [&](std::size_t a, std::size_t b) {
    const float* const left = &vectors.values[a * vectors.width];
    return std::inner_product(left, left + vectors.width, &vectors.values[b * vectors.width], 0.0);
  };
  const double own_square = dot(self, self);
  std::vector<std::pair<double, std::size_t>> ranked;
  for (std::size_t other = 0; other < vectors.ids.size(); ++other) {
    const double lengths = std::sqrt(own_square * dot(other, other));
    if (other != self) ranked.emplace_back(lengths > 0 ? -dot(self, other) / lengths : 0, other);
  }
  const auto end = ranked.begin() + std::min<u64>(count, ranked.size());
  std::partial_sort(ranked.begin(), end, ranked.end());
  std::vector<Neighbor> nearest;
  for (auto entry = ranked.begin(); entry != end; ++entry)
    nearest.push_back({vectors.ids[entry->second], -entry->first});
  return nearest;
}

}  // namespace weft
