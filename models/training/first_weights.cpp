#include "weft/models/training/first_weights.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "weft/models/architectures.h"
#include "weft/models/inference/row_names.h"
#include "weft/models/layers/target_objective.h"
#include "weft/models/tuning/option_values.h"
#include "weft/ops/embedding/row_codec.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft {

FirstWeights::FirstWeights(const TrainingData& data, TrainOptions& options,
                           const EarlierModel* earlier,
                           const std::function<void(const std::string&)>& note)
    : schema_(data.schema),
      earlier_(earlier),
      output_bias_(TargetObjective(data.schema.targets()).first_outputs(data.train)) {
  for (const std::string& entry : options.init_embeddings) {
    const Assignment source = split_assignment(entry);
    const Vectors vectors = read_vectors(source.value);
    GivenTable& given =
        given_.emplace_back(GivenTable{data.schema.table_of(source.name), vectors.width});
    const std::vector<std::optional<u64>> rows = rows_named(data.schema, given.table, vectors.ids);
    for (std::size_t index = 0; index < rows.size(); ++index) {
      const std::optional<u64>& row = rows[index];
      if (!row || *row == Schema::kReservedRow) continue;
      given.rows.push_back(*row);
      const auto vector = vectors.values.begin() + index * vectors.width;
      given.values.insert(given.values.end(), vector, vector + vectors.width);
    }
    if (given.rows.empty()) {
      fail(ErrorCode::bad_input, "none of the {} ids in {} occurs in column {}", vectors.ids.size(),
           shown(source.value), shown(source.name));
    }
    const auto is_too_large = [](float value) { return std::abs(value) > kLargestFp16; };
    if (options.table_precision == ElementType::fp16 &&
        std::ranges::any_of(given.values, is_too_large)) {
      refuse_range(fmt::format("{} from {}",
                               shown(fmt::format("{}.{}", kEmbeddingTables,
                                                 data.schema.table_name(given.table))),
                               shown(source.value)),
                   ElementType::fp16);
    }
    // Several ids may fall into one bucket.
    if (note)
      note(fmt::format("{}: {} of its {} ids start from {}", source.name,
                       std::set(given.rows.begin(), given.rows.end()).size(),
                       data.schema.shape().ids.table_rows[given.table] - 1, shown(source.value)));
    const auto is_for_column = [&](const std::string& size) {
      return split_assignment(size).name == source.name;
    };
    if (std::ranges::none_of(options.embedding_size, is_for_column)) {
      options.embedding_size.push_back(fmt::format("{}={}", source.name, vectors.width));
    }
  }
}

void FirstWeights::write_given(Device& device, const Tables& tables, const RowSharing* sharing,
                               const GivenTable& given) const {
  const TableShape& shape = tables.shapes()[given.table];
  require(shape.width == given.width,
          "--init-embeddings has vectors of size {}, and --embedding-size gives their column {}",
          given.width, shape.width);
  std::vector<float> table(shape.rows * shape.width);
  tables.read(device, given.table, 0, table);
  for (std::size_t index = 0; index < given.rows.size(); ++index) {
    u64 row = given.rows[index];
    if (sharing != nullptr && !sharing->has_whole(given.table)) {
      if (row % sharing->stride != sharing->first) continue;
      row /= sharing->stride;
    }
    std::copy_n(&given.values[index * given.width], given.width, &table[row * given.width]);
  }
  tables.write(device, given.table, 0, table);
}

void FirstWeights::prime(Device& device, const Network& network, const TrainOptions& options,
                         const Trainer& trainer) const {
  if (earlier_ != nullptr) earlier_->prime_optimizer(device, schema_, options, network, trainer);
}

Weights FirstWeights::make(Device& device, const Network& network, u64 seed, u64 member) const {
  Weights weights(device, network);
  if (earlier_ != nullptr) {
    earlier_->copy_weights(device, schema_, network, weights, member);
    return weights;
  }
  weights.initialize(device, network, seed);
  for (u32 index = 0; index < network.parameters().size(); ++index) {
    if (network.parameters()[index].name == kOutputBias)
      upload(device, weights.parameter(network, {index}), output_bias_.data());
  }
  if (given_.empty()) return weights;
  const auto& sets = network.table_sets();
  const auto set = std::ranges::find(sets, kEmbeddingTables, &Network::TableSetInfo::name);
  require(set != sets.end(), "--init-embeddings needs a model that has embeddings");
  for (const GivenTable& given : given_)
    write_given(device, weights.tables[set - sets.begin()], network.sharing(), given);
  return weights;
}

}  // namespace weft
