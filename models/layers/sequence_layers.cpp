#include "weft/models/sequence_layers.h"

#include <algorithm>
#include <cmath>

#include "weft/models/layers/layer_ops.h"
#include "weft/models/layers/positions.h"
#include "weft/ops/sequence/sequence.h"
#include "weft/ops/step/op_queue.h"
#include "weft/support/fail.h"

namespace weft::layers {
namespace {

void check_sequence_inputs(const Network& network, const std::string& name, Value x,
                           Value positions) {
  require(static_cast<bool>(x), "layer {}: it has no input", name);
  // A layer with no inputs has them from the batch's source, which keeps sequences whole itself.
  const auto supplies = [&](const Layer& layer) {
    return layer.output.index == positions.index && layer.inputs.empty() && !layer.tables;
  };
  if (positions.width == 1 && std::ranges::any_of(network.layers(), supplies)) return;
  const std::optional<u64> number = number_behind(network, positions);
  require(number && number == position_number(network).value_or(*number),
          "layer {}: the positions must be one of the input's numbers, and the same for all layers",
          name);
}

Value add_sequence_layer(Network& network, Layer layer) {
  layer.applies_masks = layer.queues_ops = layer.takes_strides = true;
  return network.add_layer(std::move(layer));
}

}  // namespace

Value attention(Network& network, const std::string& name, Value x, Value positions,
                const Attention& options) {
  constexpr u32 kLongestWindow = 65536;
  check_sequence_inputs(network, name, x, positions);
  require(options.heads > 0 && x.width % options.heads == 0,
          "layer {}: {} heads cannot share a width of {}", name, options.heads, x.width);
  require(options.window > 0 && options.window <= kLongestWindow,
          "layer {}: the window must be 1 to {} rows, not {}", name, kLongestWindow,
          options.window);
  // A bias would cancel in the keys' softmax, and in the values repeat that of the next layer.
  const Term term{x, network.add_parameter(name + ".qkv.weight", x.width, 3 * x.width,
                                           std::sqrt(1 / static_cast<float>(x.width)))};
  std::vector<float> prior(options.window);
  for (u32 far = 0; far < options.window; ++far)
    prior[far] = static_cast<float>(-options.recency * std::log1p(far));
  const Parameter bias = network.add_parameter(name + ".distance_bias", options.heads,
                                               options.window, 0, std::move(prior));
  const Value qkv = network.add_value(3 * x.width);
  const Value kept = network.add_value(options.heads, /*needs_gradient=*/false);
  const Value y = network.add_value(x.width);

  const auto tensors = [=](Workspace& space) {
    return AttentionTensors{space.value(qkv), space.value(positions), space.parameter(bias),
                            space.value(y), space.value(kept)};
  };
  const auto scratch = [=](u64 samples) {
    return attention_scratch(samples, options.heads, options.window);
  };
  const auto forward = [=](Workspace& space) {
    space.ops().matmul(space.value(x), space.parameter(term.weights), space.value(qkv), {});
    space.ops().flush();
    attend(space.device(), tensors(space));
  };
  const auto backward = [=](Workspace& space) {
    space.ops().flush();
    attend_backward(space.device(), tensors(space), space.gradient(y), space.gradient(qkv),
                    space.parameter_gradient(bias), space.scratch());
    term_backward(space, term, space.gradient(qkv));
  };
  return add_sequence_layer(network, {.kind = "attention",
                                      .inputs = {x, positions},
                                      .parameters = {term.weights, bias},
                                      .output = y,
                                      .scratch = scratch,
                                      .forward = forward,
                                      .backward = backward});
}

namespace {

/// With `tables`, x is their rows, which the layer looks up itself unless it projects them.
Value add_lstm(Network& network, const std::string& name, std::optional<TableSet> tables, Value x,
               Value positions, u64 units) {
  check_sequence_inputs(network, name, x, positions);
  require(units > 0 && units >> 29 == 0, "layer {}: cannot have {} units", name, units);
  const float limit = std::sqrt(1 / static_cast<float>(units));
  const Term term{x, network.add_parameter(name + ".weight", x.width, 4 * units, limit)};
  const Parameter bias = network.add_parameter(name + ".bias", 1, 4 * units, 0);
  const Parameter weights =
      network.add_parameter(name + ".recurrent_weight", units, 4 * units, limit);
  const Value gates = network.add_value(4 * units, /*needs_gradient=*/false);
  const Value previous = network.add_value(units, /*needs_gradient=*/false);
  const Value cells = network.add_value(units, /*needs_gradient=*/false);
  const Value y = network.add_value(units);

  const auto tensors = [=](Workspace& space) {
    return LstmTensors{space.value(gates), space.value(positions), space.parameter(weights),
                       space.value(y),     space.value(previous),  space.value(cells)};
  };
  const auto scratch = [=](u64 samples) { return column_sums_scratch(samples, gates.width); };
  const auto forward = [=](Workspace& space) {
    space.ops().matmul(space.value(x), space.parameter(term.weights), space.value(gates),
                       {.bias = space.parameter(bias)});
    space.ops().flush();
    recur(space.device(), tensors(space));
  };
  const auto backward = [=](Workspace& space) {
    space.ops().flush();
    recur_backward(space.device(), tensors(space), space.gradient(y));
    const Tensor slopes = space.value(gates);
    space.ops().bias_gradient(slopes, space.parameter_gradient(bias), space.scratch());
    term_backward(space, {previous, weights}, slopes);
    tables ? embedded_backward(space, *tables, term, slopes) : term_backward(space, term, slopes);
  };
  Layer layer{.kind = "lstm",
              .inputs = {x, positions},
              .parameters = {term.weights, bias, weights},
              .tables = tables,
              .output = y,
              .scratch = scratch,
              .forward = forward,
              .backward = backward};
  if (tables) {
    layer.inputs = {positions};
    layer.looked_up = x;
    layer.forward = [=, set = *tables](Workspace& space) {
      if (!space.projects(set)) {
        space.ops().lookup(space.embedding(set), space.value(x));
        return forward(space);
      }
      space.ops().flush();
      space.embedding(set).project(space.parameter(term.weights), space.parameter(bias),
                                   /*accumulate=*/false, /*relu=*/false, space.value(gates));
      recur(space.device(), tensors(space));
    };
  }
  return add_sequence_layer(network, std::move(layer));
}

}  // namespace

Value lstm(Network& network, const std::string& name, Value x, Value positions, u64 units) {
  return add_lstm(network, name, std::nullopt, x, positions, units);
}

Value embed_lstm(Network& network, const std::string& name, TableSet tables, Value positions,
                 u64 units) {
  return add_lstm(network, name, tables, rows_to_multiply(network, tables, 4 * units), positions,
                  units);
}

}  // namespace weft::layers
