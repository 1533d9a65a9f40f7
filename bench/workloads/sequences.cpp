#include "weft/bench/workloads/sequences.h"

#include <fmt/format.h>

#include "weft/models/layers.h"
#include "weft/models/sequence_layers.h"

namespace weft::bench {
namespace {

Value transformer_block(Network& network, const std::string& name, Value x, u64 hidden) {
  const auto plus_dense = [&](const char* part, Value input) {
    x = layers::add(network, {x, layers::dense(network, name + part, input, {.units = x.width})});
  };
  const auto normal = [&](const char* part) { return layers::layer_norm(network, name + part, x); };
  plus_dense(".mixing", layers::attention(network, name + ".attention", normal(".norm0"),
                                          network.numbers(), {.window = kSequenceLength}));
  plus_dense(".output", layers::dense(network, name + ".hidden", normal(".norm1"),
                                      {.units = hidden, .relu = true}));
  return x;
}

}  // namespace

Network sequence_network(const Architecture& architecture, const InputShape& input) {
  Network network(input);
  const TableSet tables =
      network.add_tables(std::string(kEmbeddingTables), architecture.embedding_sizes, 0.5F);
  Value x;
  if (architecture.name == "lstm") {
    x = layers::embed_lstm(network, "lstm", tables, network.numbers(), architecture.hidden.at(0));
  } else {
    x = layers::embed(network, tables);
    for (u64 index = 0; index < architecture.hidden.size(); ++index)
      x = transformer_block(network, fmt::format("block{}", index), x, architecture.hidden[index]);
  }
  layers::dense(network, "output", x, {.units = 1});
  network.store_tables_as(architecture.table_precision);
  return network;
}

}  // namespace weft::bench
