#include "weft/models/embeddings.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "weft/models/inference/row_names.h"
#include "weft/models/store/model_file.h"
#include "weft/models/store/vector_rows.h"
#include "weft/models/tuning/settings.h"
#include "weft/support/fail.h"
#include "weft/support/interrupt.h"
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
  vectors.ids.reserve(rows - 1);
  for (u64 row = 1; row < rows; ++row) vectors.ids.push_back(row_name(schema, table, row));
  return vectors;
}

VectorRows VectorRows::of(const Vectors& vectors) {
  return {vectors.ids.size(), vectors.width, [&vectors](u64 index) { return vectors.ids[index]; },
          [&vectors](u64 first, std::span<float> values) {
            std::copy_n(vectors.values.data() + first * vectors.width, values.size(),
                        values.data());
          }};
}

VectorRows VectorRows::of(const std::string& model_path, std::string_view column) {
  const auto file = std::make_shared<ModelFile>(model_path, FileKind::model);
  const ModelDescription& model = file->description();
  const u32 table = model.schema.table_of(column);
  const Network network = network_for(model.architecture, model.schema);
  const auto set =
      std::ranges::find(network.table_sets(), kEmbeddingTables, &Network::TableSetInfo::name);
  require(set != network.table_sets().end(), "the {} model has no embeddings",
          model.architecture.name);
  const TableShape shape = set->shapes[table];
  const std::string name = fmt::format("{}.{}", kEmbeddingTables, model.schema.table_name(table));
  static_assert(Schema::kReservedRow == 0);
  return {
      shape.rows - 1, shape.width,
      [file, table](u64 index) { return row_name(file->description().schema, table, index + 1); },
      [file, name, shape, type = set->type](u64 first, std::span<float> values) {
        file->read_rows(name, shape, type, first + 1, values);
      }};
}

void VectorRows::for_pieces(FunctionRef<void(u64, std::span<const float>)> visit) const {
  const u64 most = ceil_div(u64{1} << 18, std::max<u64>(width, 1));
  std::vector<float> values;
  for (u64 first = 0; first < count; first += most) {
    InterruptScope::check();
    values.resize(std::min(most, count - first) * width);
    read(first, values);
    visit(first, values);
  }
}

std::vector<Neighbor> nearest_neighbors(const VectorRows& vectors, std::string_view id, u64 count) {
  const std::optional<u64> self = find_name(vectors.count, vectors.id, id);
  if (!self) {
    std::vector<std::string> some;
    while (some.size() < std::min<u64>(vectors.count, 5)) some.push_back(vectors.id(some.size()));
    fail(ErrorCode::invalid_argument, "the id {} has no vector; the column's ids include {}",
         shown(id), listed(some));
  }
  std::vector<float> own(vectors.width);
  vectors.read(*self, own);
  const auto dot = [&](const float* a, const float* b) {
    return std::inner_product(a, a + vectors.width, b, 0.0);
  };
  const double own_square = dot(own.data(), own.data());
  // A heap of the nearest so far, with the farthest of them on top.
  std::vector<std::pair<double, u64>> ranked;
  vectors.for_pieces([&](u64 other, std::span<const float> values) {
    for (; !values.empty(); ++other, values = values.subspan(vectors.width)) {
      const double lengths = std::sqrt(own_square * dot(values.data(), values.data()));
      const std::pair entry(lengths > 0 ? -dot(own.data(), values.data()) / lengths : 0, other);
      if (other == *self || count == 0 || (ranked.size() == count && !(entry < ranked.front())))
        continue;
      ranked.push_back(entry);
      std::ranges::push_heap(ranked);
      if (ranked.size() <= count) continue;
      std::ranges::pop_heap(ranked);
      ranked.pop_back();
    }
  });
  std::ranges::sort_heap(ranked);
  std::vector<Neighbor> nearest;
  nearest.reserve(ranked.size());
  for (const auto& [distance, index] : ranked) nearest.push_back({vectors.id(index), -distance});
  return nearest;
}

std::vector<Neighbor> nearest_neighbors(const Vectors& vectors, std::string_view id, u64 count) {
  return nearest_neighbors(VectorRows::of(vectors), id, count);
}

}  // namespace weft
