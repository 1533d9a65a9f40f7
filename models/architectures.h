#pragma once

#include <string>
#include <vector>

#include "weft/models/network.h"

namespace weft {

/// One of the standard networks, and its sizes.
struct Architecture {
  std::string name = "wide-deep";
  u64 outputs = 1;
  std::vector<u32> embedding_sizes{16};  ///< One for all tables, or one for each.
  std::vector<u64> hidden{256, 128};
  std::vector<u64> bottom;  ///< dlrm: the layers on the numbers, before the one of embedding size.
  u64 cross_layers = 2;     ///< dcn.
  u32 number_pieces = 0;    ///< See layers::piecewise_numbers.
  float dropout = 0;
  std::vector<u32> frozen_tables;
  ElementType table_precision = ElementType::fp32;  ///< See Network::store_tables_as.
  std::string layers;  ///< Of a model made from a network of your own: its stored form.
};

/// The set of tables that holds an architecture's embeddings, and its output layer's bias.
constexpr std::string_view kEmbeddingTables = "embedding";
constexpr std::string_view kOutputBias = "output.bias";

WEFT_API std::vector<std::string> architecture_names();

WEFT_API Network build_network(const Architecture& architecture, InputShape input,
                               std::vector<std::string> table_names = {});

}  // namespace weft
