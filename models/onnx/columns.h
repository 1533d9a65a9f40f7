#pragma once

#include <vector>

#include "weft/data/schema.h"
#include "weft/models/onnx/graph.h"

namespace weft::onnx {

/// A Dataset, as values of a graph.
struct EncodedRows {
  struct Field {
    Name rows;    ///< Of its table: [rows], or [rows, length] for a bag.
    Name shares;  ///< For a bag, [rows, length, 1]: how much each vector counts, or 0 for padding.
  };

  std::vector<Field> fields;
  Name numbers;  ///< [rows, numbers]; empty if there are none.
  Name ones;     ///< [rows, 1].
};

/// Adds an input for each column, and what Encoder does with them.
EncodedRows encode_columns(Graph& graph, const Schema& schema);

}  // namespace weft::onnx
