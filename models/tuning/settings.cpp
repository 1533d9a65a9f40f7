#include "weft/models/tuning/settings.h"

#include <algorithm>

#include "weft/models/layers/stored_layers.h"
#include "weft/models/layers/target_objective.h"
#include "weft/models/model.h"
#include "weft/models/tuning/option_values.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft {

DeviceOptions device_options(const TrainOptions& options) {
  return {.threads = static_cast<u32>(options.threads), .precision = options.precision};
}

LoadOptions load_options(const TrainOptions& options) {
  LoadOptions load{
      .columns = options.columns, .seed = options.seed, .cache_directory = options.cache};
  if (const std::optional<double> fraction = validation_fraction(options)) {
    load.validation_fraction = *fraction;
  } else {
    load.validation = Source{.paths = {options.validation}, .read = options.read};
  }
  return load;
}

Architecture architecture_for(const TrainOptions& options, const Schema& schema) {
  Architecture architecture{.name = model_name(options),
                            .outputs = outputs_for(schema),
                            .hidden = options.hidden.value(),
                            .bottom = options.bottom,
                            .cross_layers = options.cross_layers,
                            .number_pieces = static_cast<u32>(options.number_pieces.value()),
                            .dropout = static_cast<float>(options.dropout.value()),
                            .table_precision = options.table_precision};
  std::vector<u32>& sizes = architecture.embedding_sizes;
  const std::size_t tables = std::max<std::size_t>(schema.shape().ids.table_rows.size(), 1);
  for (const std::string& entry : options.embedding_size) {
    if (split_assignment(entry).name.empty()) sizes.assign(tables, embedding_size_in(entry));
  }
  for (const std::string& entry : options.embedding_size) {
    const std::string column = split_assignment(entry).name;
    if (!column.empty()) sizes.at(schema.table_of(column)) = embedding_size_in(entry);
  }
  for (const std::string& column : options.freeze)
    architecture.frozen_tables.push_back(schema.table_of(column));
  return architecture;
}

Network network_for(const Architecture& architecture, const Schema& schema) {
  std::vector<std::string> names;
  names.reserve(schema.shape().ids.table_rows.size());
  for (u32 table = 0; table < schema.shape().ids.table_rows.size(); ++table)
    names.push_back(schema.table_name(table));
  Network network = architecture.layers.empty()
                        ? build_network(architecture, schema.shape(), std::move(names))
                        : network_from_json(architecture.layers, schema.shape(), std::move(names));
  network.store_tables_as(architecture.table_precision);
  set_targets(network, schema);
  return network;
}

u64 outputs_for(const Schema& schema) {
  u64 outputs = 0;
  for (const Target& target : schema.targets()) outputs += target.outputs();
  return outputs;
}

void set_targets(Network& network, const Schema& schema) {
  require(network.output().width == outputs_for(schema),
          "the network has {}, and its targets need {}", counted(network.output().width, "output"),
          outputs_for(schema));
  network.set_objective(std::make_shared<TargetObjective>(schema.targets()));
}

}  // namespace weft
