#pragma once

#include "weft/models/workspace.h"

// What several kinds of layer queue.
namespace weft::layers {

/// One input of a dense layer, and the weights that multiply it.
struct Term {
  Value input;
  Parameter weights;
};

/// The gradients of its weights and its input, from that of its product.
void term_backward(Workspace& space, const Term& term, const Tensor& above);

/// Claims tables for a product with so many outputs, and returns their rows side by side.
Value rows_to_multiply(Network& network, TableSet tables, u64 units);
/// term_backward for those rows, in whichever form this batch takes.
void embedded_backward(Workspace& space, TableSet tables, const Term& term, const Tensor& above);

void check_dropout(const std::string& layer, float rate);

/// In training, zeroes a share of `tensor`, which is the layer's `output`. On its gradient, the
/// same call is the backward pass.
void drop(Workspace& space, Value output, float rate, const Tensor& tensor);

}  // namespace weft::layers
