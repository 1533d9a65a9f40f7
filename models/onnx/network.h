#pragma once

#include "weft/models/onnx/columns.h"

namespace weft::onnx {

/// Adds the network of one member of `model`, and returns its output.
Name add_network(Graph& graph, const Model& model, u64 member, const EncodedRows& rows);

}  // namespace weft::onnx
