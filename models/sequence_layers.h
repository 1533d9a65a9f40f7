#pragma once

#include <string>

#include "weft/models/network.h"

// Layers on packed sequences. A batch has a row for each position and holds whole sequences, each
// with its rows as neighbours, oldest first. `positions` is one of the input's numbers, which
// counts a sequence's rows from 0. A row's output depends on no later row, and on no other
// sequence.
namespace weft::layers {

struct Attention {
  u32 heads = 2;
  u32 window = 50;  ///< The rows that each sees, itself included. At most 65,536.
  /// The bias of a row so far back starts at -recency · log(1 + distance).
  float recency = 0.5F;
};

/// Causal self-attention, as wide as x. Its queries, keys and values are x · NAME.qkv.weight,
/// and each head adds its row of NAME.distance_bias to its scores. A dense layer
/// usually follows.
WEFT_API Value attention(Network& network, const std::string& name, Value x, Value positions,
                         const Attention& options = {});

/// Its input, forget, cell and output gates are x · NAME.weight + NAME.bias, plus the row before's
/// output times NAME.recurrent_weight. Each sequence starts from zeros.
WEFT_API Value lstm(Network& network, const std::string& name, Value x, Value positions, u64 units);

/// An LSTM on a set's concatenated embeddings. Where it costs less, each distinct id is multiplied
/// once.
WEFT_API Value embed_lstm(Network& network, const std::string& name, TableSet tables,
                          Value positions, u64 units);

}  // namespace weft::layers
