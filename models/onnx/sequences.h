#pragma once

#include "weft/models/onnx/graph.h"

namespace weft::onnx {

// The layers of sequence_layers.h. `inputs` and `parameters` are the Layer's own, in its order.
Term attention(const Network& network, const Layer& layer, const std::vector<Term>& inputs,
               const std::vector<Term>& parameters);
Term lstm(const Layer& layer, const std::vector<Term>& inputs, const std::vector<Term>& parameters);

}  // namespace weft::onnx
