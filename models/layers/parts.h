#pragma once

#include "weft/models/architectures.h"
#include "weft/models/layers.h"

namespace weft {

/// A column of ones: the input of a layer that has only a bias to offer.
Value constant_one(Network& network);

/// What the standard architectures share. A part that the data gives nothing to is absent.
class Parts {
 public:
  Parts(Network& network, const Architecture& architecture);

  Network& network;
  const Architecture& architecture;
  /// The encoded numbers.
  const Value numbers;

  /// Every field's embedding, side by side.
  Value embeddings();
  /// The embedding size, for architectures that need all to be equal.
  u32 common_size() const;

  /// The hidden layers on `x`.
  Value mlp(Value x);
  /// The hidden layers on the embeddings and the numbers, multiplying each distinct id once.
  /// With no hidden layers it is the embeddings and the numbers.
  Value mlp_on_inputs();
  /// The output layer.
  Value head(Value x, const std::string& name = "output");
  /// A weight for each id and each number. `name` is that of its dense layer, and so of its bias.
  Value linear(const std::string& name);
  /// The factorisation machine's term, on the embeddings and one more vector made of the numbers.
  Value pair_term(Value embeddings);

 private:
  bool has_ids() const { return !network.input().ids.fields.empty(); }
  TableSet add_embedding_tables();
  Value hidden_layers(Value x, std::size_t first);
  layers::Dense hidden_layer(std::size_t index) const;
};

}  // namespace weft
