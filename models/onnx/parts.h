#pragma once

#include <vector>

#include "weft/data/schema.h"
#include "weft/models/model.h"
#include "weft/models/onnx/graph.h"

namespace weft::onnx {

/// A Dataset, as values of a graph.
struct EncodedRows {
  struct Field {
    Term rows;    ///< Of its table: [rows], or [rows, length] for a bag.
    Term shares;  ///< For a bag, [rows, length, 1]: how much each vector counts, or 0 for padding.
  };

  std::vector<Field> fields;
  Term numbers;  ///< [rows, numbers]; empty if there are none.
  Term ones;     ///< [rows, 1].
};

/// Adds an input for each column, and what Encoder does with them.
EncodedRows encode_columns(Graph& graph, const Schema& schema);
/// Adds the network of one member of `model`, and returns its output.
Term add_network(Graph& graph, const Model& model, u64 member, const EncodedRows& rows);
/// The same for any network. Its weights' names get `prefix` in front.
Term add_layers(Graph& graph, const Network& network, const Weights& weights,
                const std::string& prefix, const EncodedRows& rows);

}  // namespace weft::onnx
