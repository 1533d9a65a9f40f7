#include "weft/models/layers/parts.h"

#include <algorithm>

#include "weft/models/workspace.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

constexpr float kEmbeddingLimit = 0.05F;

}  // namespace

Value constant_one(Network& network) {
  const Value y = network.add_value(1, /*needs_gradient=*/false);
  return network.add_layer({
      .kind = "one",
      .output = y,
      .forward = [=](Workspace& space) { fill(space.device(), space.value(y), 1); },
  });
}

Parts::Parts(Network& network, const Architecture& architecture)
    : network(network),
      architecture(architecture),
      numbers(layers::piecewise_numbers(network, architecture.number_pieces)) {}

TableSet Parts::add_embedding_tables() {
  const TableSet set = network.add_tables(std::string(kEmbeddingTables),
                                          architecture.embedding_sizes, kEmbeddingLimit);
  for (const u32 table : architecture.frozen_tables) network.freeze(set, table);
  return set;
}

Value Parts::embeddings() {
  return has_ids() ? layers::embed(network, add_embedding_tables()) : Value();
}

u32 Parts::common_size() const {
  const std::vector<u32>& sizes = architecture.embedding_sizes;
  require(!sizes.empty(), "the {} model needs an embedding size", architecture.name);
  const auto [smallest, largest] = std::ranges::minmax(sizes);
  require(
      smallest == largest,
      "the {} model multiplies embeddings with each other, so they need one size, not {} and {}; "
      "give --embedding-size a single number",
      architecture.name, smallest, largest);
  return smallest;
}

layers::Dense Parts::hidden_layer(std::size_t index) const {
  return {.units = architecture.hidden[index], .relu = true, .dropout = architecture.dropout};
}

Value Parts::hidden_layers(Value x, std::size_t first) {
  for (std::size_t index = first; index < architecture.hidden.size(); ++index) {
    x = layers::dense(network, fmt::format("hidden{}", index), x, hidden_layer(index));
  }
  return x;
}

Value Parts::mlp(Value x) { return hidden_layers(x, 0); }

Value Parts::mlp_on_inputs() {
  if (!has_ids() || architecture.hidden.empty()) {
    return mlp(layers::concatenate(network, {embeddings(), numbers}));
  }
  return hidden_layers(
      layers::embed_dense(network, "hidden0", add_embedding_tables(), numbers, hidden_layer(0)), 1);
}

Value Parts::head(Value x, const std::string& name) {
  return layers::dense(network, name, x, {.units = architecture.outputs});
}

Value Parts::linear(const std::string& name) {
  Value of_ids;
  if (has_ids()) {
    const TableSet wide = network.add_tables("wide", {static_cast<u32>(architecture.outputs)}, 0);
    of_ids = layers::embed(network, wide, Combine::add);
  }
  // Beside an output layer, a second bias would add nothing.
  if (!numbers && name + ".bias" != kOutputBias) return of_ids;
  const Value x = numbers ? numbers : constant_one(network);
  return layers::add(network, {of_ids, layers::dense(network, name, x,
                                                     {.units = architecture.outputs, .gain = 0})});
}

Value Parts::pair_term(Value embeddings) {
  const u32 size = common_size();
  // With no ids to meet, the numbers meet each other.
  const u64 units = embeddings ? size : 2 * u64{size};
  const Value of_numbers =
      numbers ? layers::dense(network, "number_vector", numbers, {.units = units, .gain = 0.1F})
              : Value();
  const Value vectors = layers::concatenate(network, {embeddings, of_numbers});
  require(vectors.width >= 2 * u64{size},
          "the {} model needs two id columns, or a numeric column, to form pairs",
          architecture.name);
  const Value pairs = layers::pair_products(network, vectors, size);
  // Classes need scores of their own, so each weighs the dimensions.
  return architecture.outputs == 1 ? layers::sum(network, pairs) : head(pairs, "pair_output");
}

}  // namespace weft
