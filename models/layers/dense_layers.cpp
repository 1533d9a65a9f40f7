#include <algorithm>
#include <cmath>

#include "weft/models/layers.h"
#include "weft/models/layers/layer_ops.h"
#include "weft/ops/step/op_queue.h"
#include "weft/runtime/random.h"
#include "weft/support/fail.h"

namespace weft::layers {

void term_backward(Workspace& space, const Term& term, const Tensor& above) {
  space.ops().weight_gradient(space.value(term.input), above,
                              space.parameter_gradient(term.weights));
  const auto [below, accumulate, mask] = space.claim_gradient(term.input);
  if (!below) return;
  space.ops().matmul(above, space.parameter(term.weights), below,
                     {.transpose_b = true, .accumulate = accumulate, .mask = mask});
}

Value rows_to_multiply(Network& network, TableSet tables, u64 units) {
  const std::vector<IdField>& fields = network.input().ids.fields;
  const bool has_unshared = std::ranges::any_of(fields, [&](const IdField& field) {
    return std::ranges::count(fields, field.table, &IdField::table) == 1;
  });
  const auto projected = static_cast<u32>(has_unshared ? units : 0);
  return network.add_value(network.use_tables(tables, {.projected_width = projected}));
}

void embedded_backward(Workspace& space, TableSet tables, const Term& term, const Tensor& above) {
  if (space.projects(tables)) {
    space.ops().project_backward(space.embedding(tables), above, space.parameter(term.weights),
                                 space.parameter_gradient(term.weights));
    space.unsummed_gradient(tables) = {};
  } else {
    term_backward(space, term, above);
    space.unsummed_gradient(tables) = space.gradient(term.input);
  }
}

void check_dropout(const std::string& layer, float rate) {
  require(rate >= 0 && rate < 1, "layer {}: dropout must be at least 0 and below 1, not {}", layer,
          rate);
}

void drop(Workspace& space, Value output, float rate, const Tensor& tensor) {
  if (rate == 0 || !space.options().training) return;
  const auto seed = static_cast<u32>(Random(space.options().seed).bits(output.index));
  space.ops().dropout(tensor, rate, seed, space.batch().dropout_control());
}

namespace {

/// Either term may have an absent input.
struct DenseLayer {
  Dense options;
  Term plain;
  Term embedded;
  TableSet tables;
  Parameter bias;
  Value output;

  void forward(Workspace& space) const {
    const Tensor y = space.value(output);
    const MatmulOptions finish{.accumulate = plain.input && embedded.input,
                               .bias = space.parameter(bias),
                               .relu = options.relu};
    if (plain.input) {
      space.ops().matmul(space.value(plain.input), space.parameter(plain.weights), y,
                         embedded.input ? MatmulOptions{} : finish);
    }
    if (embedded.input) {
      const Tensor weights = space.parameter(embedded.weights);
      if (space.projects(tables)) {
        space.ops().flush();
        space.embedding(tables).project(weights, finish.bias, finish.accumulate, finish.relu, y);
      } else {
        space.ops().lookup(space.embedding(tables), space.value(embedded.input));
        space.ops().matmul(space.value(embedded.input), weights, y, finish);
      }
    }
    drop(space, output, options.dropout, y);
  }

  void backward(Workspace& space) const {
    const Tensor above = space.gradient(output);
    drop(space, output, options.dropout, above);
    space.ops().bias_gradient(above, space.parameter_gradient(bias), space.scratch());
    if (plain.input) term_backward(space, plain, above);
    if (embedded.input) embedded_backward(space, tables, embedded, above);
  }
};

Value add_dense(Network& network, const std::string& name, std::optional<TableSet> tables, Value x,
                const Dense& options) {
  require(options.units > 0 && options.units >> 31 == 0, "layer {}: cannot have {} units", name,
          options.units);
  check_dropout(name, options.dropout);
  require(x || tables, "layer {}: it has no input", name);
  DenseLayer dense{.options = options, .plain = {x, {}}};
  Layer layer{.kind = "dense", .tables = tables, .rectified = options.relu, .applies_masks = true};
  if (tables) {
    dense.tables = *tables;
    dense.embedded.input = rows_to_multiply(network, *tables, options.units);
  }

  const float limit =
      options.gain * std::sqrt(3 / static_cast<float>(x.width + dense.embedded.input.width));
  const auto add_weights = [&](Term& term, const char* suffix) {
    if (!term.input) return;
    term.weights = network.add_parameter(name + suffix, term.input.width, options.units, limit);
    layer.parameters.push_back(term.weights);
  };
  add_weights(dense.embedded, ".embedding_weight");
  add_weights(dense.plain, ".weight");
  dense.bias = network.add_parameter(name + ".bias", 1, options.units, 0);
  layer.parameters.push_back(dense.bias);
  if (x) layer.inputs.push_back(x);
  layer.output = dense.output = network.add_value(options.units);
  layer.scratch = [units = options.units](u64 samples) {
    return column_sums_scratch(samples, units);
  };
  layer.forward = [dense](Workspace& space) { dense.forward(space); };
  layer.backward = [dense](Workspace& space) { dense.backward(space); };
  layer.queues_ops = layer.takes_strides = true;
  layer.looked_up = dense.embedded.input;
  return network.add_layer(std::move(layer));
}

}  // namespace

Value dense(Network& network, const std::string& name, Value x, const Dense& options) {
  return add_dense(network, name, std::nullopt, x, options);
}

Value embed_dense(Network& network, const std::string& name, TableSet tables, Value x,
                  const Dense& options) {
  return add_dense(network, name, tables, x, options);
}

Value embed(Network& network, TableSet tables, Combine combine) {
  const Value y = network.add_value(network.use_tables(tables, {.combine = combine}));
  return network.add_layer({
      .kind = combine == Combine::add ? "embed_add" : "embed",
      .tables = tables,
      .output = y,
      .forward =
          [=](Workspace& space) { space.ops().lookup(space.embedding(tables), space.value(y)); },
      .backward = [=](Workspace& space) { space.unsummed_gradient(tables) = space.gradient(y); },
      .queues_ops = true,
      .takes_strides = true,
  });
}

}  // namespace weft::layers
