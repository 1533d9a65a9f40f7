#include "weft/models/ranking/tower.h"

#include <cmath>

#include "weft/models/layers.h"
#include "weft/models/ranking/ranking_objective.h"
#include "weft/models/ranking/sequence_encoder.h"
#include "weft/models/tuning/option_values.h"
#include "weft/support/fail.h"

namespace weft {

u32 tower_width(const TrainOptions& complete) {
  require(complete.embedding_size.size() == 1 &&
              complete.embedding_size[0].find('=') == std::string::npos,
          "both towers have one width, so give --embedding-size a single number");
  return static_cast<u32>(parse_whole("--embedding-size", complete.embedding_size[0]));
}

bool learns_ids(u32 tower, const TrainOptions& complete) {
  return tower == kItemTower || !is_sequence_model(complete);
}

Network tower_network(u32 tower, u64 ids, const Schema* side, const TrainOptions& complete) {
  InputShape shape{.ids = {{learns_ids(tower, complete) ? ids + 1 : 1}, {IdField()}}};
  std::vector<std::string> table_names{"id"};
  if (side != nullptr) {
    shape.numbers = side->shape().numbers;
    for (const u64 rows : side->shape().ids.table_rows) {
      shape.ids.table_rows.push_back(rows);
      table_names.push_back("side." + side->table_name(table_names.size() - 1));
    }
    for (const IdField& field : side->shape().ids.fields)
      shape.ids.fields.push_back({field.table + 1, field.pooling});
  }
  Network network(shape, std::move(table_names));
  const std::string prefix = fmt::format("{}.", kTowerNames.at(tower));
  const u32 width = tower_width(complete);
  Value state;
  if (tower == kUserTower && is_sequence_model(complete)) {
    const Value items = previous_items(network, width);
    state = add_sequence_blocks(network, prefix, items, history_positions(network), complete);
  }
  const float limit = 0.5F * std::sqrt(3 / static_cast<float>(width));
  Value sum = layers::embed(network, network.add_tables(prefix + "embedding", {width}, limit),
                            Combine::add);
  const auto plus_linear_map = [&](const char* name, Value x) {
    return layers::add(
        network, {sum, layers::dense(network, prefix + name, x, {.units = width, .gain = 0})});
  };
  if (shape.numbers > 0) {
    const auto pieces = static_cast<u32>(complete.number_pieces.value_or(0));
    sum = plus_linear_map("numbers", layers::piecewise_numbers(network, pieces));
  }
  Value hidden = sum;
  u64 index = 0;
  for (const u64 units : complete.hidden.value_or(std::vector<u64>())) {
    hidden = layers::dense(network, fmt::format("{}hidden{}", prefix, index++), hidden,
                           {.units = units, .relu = true});
  }
  if (index > 0) sum = plus_linear_map("output", hidden);
  if (state) layers::add(network, {state, sum});
  network.store_tables_as(complete.table_precision);
  return network;
}

}  // namespace weft
