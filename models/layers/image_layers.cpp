#include "weft/models/image_layers.h"

#include <cmath>

#include "weft/models/workspace.h"
#include "weft/ops/image/convolution.h"
#include "weft/ops/image/max_pool.h"
#include "weft/support/fail.h"

namespace weft::layers {
namespace {

void require_image(std::string_view layer, const Image& x) {
  require(x.value.width == x.shape.size(), "layer {}: {} values are not an image of {}x{}x{}",
          layer, x.value.width, x.shape.height, x.shape.width, x.shape.channels);
}

}  // namespace

Image convolution(Network& network, const std::string& name, const Image& x,
                  const Filters& filters) {
  require_image(name, x);
  const Convolution shape{x.shape, filters.window, filters.count};
  convolution_scratch(shape, 1);  // Checks the shape.
  const float limit = filters.gain * std::sqrt(3 / static_cast<float>(shape.weight_rows()));
  const Parameter weights =
      network.add_parameter(name + ".weight", shape.weight_rows(), shape.filters, limit);
  // With a bias of zero, blank parts of an image would sit on ReLU's kink, where rounding decides.
  constexpr float kBiasLimit = 0.05F;
  const Parameter bias = network.add_parameter(name + ".bias", 1, shape.filters, kBiasLimit);
  const Value y = network.add_value(shape.output().size());

  const auto forward = [=](Workspace& space) {
    convolve(space.device(), shape, space.value(x.value), space.parameter(weights),
             space.parameter(bias), filters.relu, space.value(y), space.scratch());
  };
  const auto backward = [=](Workspace& space) {
    const auto [below, accumulate, mask] = space.claim_gradient(x.value);
    convolve_backward(space.device(), shape, space.value(x.value), space.parameter(weights),
                      space.gradient(y),
                      {space.parameter_gradient(weights), space.parameter_gradient(bias), below,
                       accumulate, mask},
                      space.scratch());
  };
  network.add_layer({.kind = "convolution",
                     .inputs = {x.value},
                     .parameters = {weights, bias},
                     .output = y,
                     .image = x.shape,
                     .window = filters.window,
                     .rectified = filters.relu,
                     .applies_masks = true,
                     .scratch = [=](u64 samples) { return convolution_scratch(shape, samples); },
                     .forward = forward,
                     .backward = backward});
  return {y, shape.output()};
}

Image max_pool(Network& network, const Image& x, Window window) {
  require_image("max_pool", x);
  const MaxPool shape{x.shape, window};
  const Value choices = network.add_value(shape.output().size(), /*needs_gradient=*/false);
  const Value y = network.add_value(choices.width);

  const auto forward = [=](Workspace& space) {
    weft::max_pool(space.device(), shape, space.value(x.value), space.value(y),
                   space.value(choices));
  };
  const auto backward = [=](Workspace& space) {
    const auto [below, accumulate, mask] = space.claim_gradient(x.value);
    if (!below) return;
    // A chosen input equals the output, which is the smaller mask to read.
    max_pool_backward(space.device(), shape, space.value(choices), space.gradient(y),
                      mask ? space.value(y) : Tensor(), below, accumulate);
  };
  network.add_layer({.kind = "max_pool",
                     .inputs = {x.value},
                     .output = y,
                     .image = x.shape,
                     .window = window,
                     .applies_masks = true,
                     .forward = forward,
                     .backward = backward});
  return {y, shape.output()};
}

}  // namespace weft::layers
