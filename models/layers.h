#pragma once

#include <optional>
#include <string>
#include <vector>

#include "weft/models/network.h"

// The parts that networks are made of. Each adds a layer and returns its output. Absent values
// among several inputs are passed over, so one recipe serves data with or without numbers.
namespace weft::layers {

struct Dense {
  u64 units = 0;
  bool relu = false;
  float dropout = 0;  ///< The share of outputs zeroed in training.
  float gain = 1;     ///< Scales the starting weights; at 1 their variance is 1 / inputs.
};

struct LayerNorm {
  bool learned = true;  ///< Whether it has a weight, which starts at 1, and a bias.
  float dropout = 0;    ///< The share of outputs zeroed in training.
};

/// x · NAME.weight + NAME.bias.
WEFT_API Value dense(Network& network, const std::string& name, Value x, const Dense& options);

/// A dense layer on a set's concatenated embeddings (NAME.embedding_weight) and on `x`, which may
/// be absent. Where it costs less, each distinct id is multiplied once.
WEFT_API Value embed_dense(Network& network, const std::string& name, TableSet tables, Value x,
                           const Dense& options);

WEFT_API Value embed(Network& network, TableSet tables, Combine combine = Combine::concatenate);

/// These two give an absent value if every input is absent.
WEFT_API Value concatenate(Network& network, std::vector<Value> parts);
WEFT_API Value add(Network& network, std::vector<Value> terms);

/// `count` of x's columns, from `first` on. With none, the value is absent.
WEFT_API Value columns(Network& network, Value x, u64 first, u64 count);

/// Each row with a mean of 0 and a variance of 1, times NAME.weight, plus NAME.bias.
WEFT_API Value layer_norm(Network& network, const std::string& name, Value x,
                          const LayerNorm& options = {});

/// Each row divided by its length.
WEFT_API Value unit_length(Network& network, Value x);

/// a ⊙ b + c.
WEFT_API Value multiply_add(Network& network, Value a, Value b, Value c);

/// The sum of each row.
WEFT_API Value sum(Network& network, Value x);

/// The numeric inputs in a piecewise-linear encoding of `pieces` bins; as they are if that is 0.
WEFT_API Value piecewise_numbers(Network& network, u32 pieces);
/// The same for some columns() of them.
WEFT_API Value piecewise_linear(Network& network, Value x, u32 pieces);

/// The ops of the same names, on the vectors of `width` elements that make up x.
WEFT_API Value pair_products(Network& network, Value x, u32 width);
WEFT_API Value pair_dots(Network& network, Value x, u32 width);

}  // namespace weft::layers
