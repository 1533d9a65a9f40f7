#include "weft/models/layers.h"
#include "weft/models/layers/layer_ops.h"
#include "weft/ops/normalization/normalization.h"
#include "weft/ops/step/op_queue.h"
#include "weft/support/fail.h"

namespace weft::layers {
namespace {

struct NormLayer {
  Norm norm;
  float dropout;
  Value x;
  Value y;
  Parameter weight;
  Parameter bias;
  /// Present if it has those two. Its gradient holds each row's share of the weight's.
  Value terms;

  Tensor learned(Workspace& space, Parameter parameter) const {
    return terms ? space.parameter(parameter) : Tensor();
  }

  void forward(Workspace& space) const {
    space.ops().flush();
    normalize(space.device(), norm, space.value(x), learned(space, weight), learned(space, bias),
              space.value(y));
    drop(space, y, dropout, space.value(y));
  }

  void backward(Workspace& space) const {
    const Tensor above = space.gradient(y);
    drop(space, y, dropout, above);
    space.ops().flush();
    const auto [below, accumulate, mask] = space.claim_gradient(x);
    if (!below && !terms) return;
    const Tensor shares = terms ? space.gradient(terms) : Tensor();
    normalize_backward(space.device(), norm, space.value(x), learned(space, weight), above,
                       below ? below : space.value(terms), below && accumulate, shares);
    if (!terms) return;
    space.ops().bias_gradient(shares, space.parameter_gradient(weight), space.scratch());
    space.ops().bias_gradient(above, space.parameter_gradient(bias), space.scratch());
  }
};

Value add_norm(Network& network, const char* kind, const std::string& name, Norm norm, Value x,
               const LayerNorm& options) {
  require(static_cast<bool>(x), "layer {}: it has no input", name);
  check_dropout(name, options.dropout);
  NormLayer own{.norm = norm, .dropout = options.dropout, .x = x, .y = network.add_value(x.width)};
  Layer layer{.kind = kind, .inputs = {x}, .output = own.y};
  if (options.learned) {
    own.weight =
        network.add_parameter(name + ".weight", 1, x.width, 0, std::vector<float>(x.width, 1));
    own.bias = network.add_parameter(name + ".bias", 1, x.width, 0);
    own.terms = network.add_value(x.width);
    layer.parameters = {own.weight, own.bias};
    layer.scratch = [=](u64 samples) { return column_sums_scratch(samples, x.width); };
  }
  layer.forward = [own](Workspace& space) { own.forward(space); };
  layer.backward = [own](Workspace& space) { own.backward(space); };
  layer.queues_ops = layer.takes_strides = true;
  return network.add_layer(std::move(layer));
}

}  // namespace

Value layer_norm(Network& network, const std::string& name, Value x, const LayerNorm& options) {
  return add_norm(network, "layer_norm", name, Norm::layer, x, options);
}

Value unit_length(Network& network, Value x) {
  return add_norm(network, "unit_length", "unit_length", Norm::unit_length, x, {.learned = false});
}

}  // namespace weft::layers
