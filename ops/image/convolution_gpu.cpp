#include "weft/ops/image/convolution_gpu.h"

#include "op_kernels.h"
#include "weft/ops/checks.h"
#include "weft/ops/dense/dense.h"
#include "weft/ops/launching.h"
#include "weft/ops/tiling.h"

namespace weft::gpu_form {
namespace {

enum class ConvolutionProduct : u32 { forward, input_gradient, weight_gradient };

/// A multiplier and a shift that divide any value under 2^31, since a GPU is slow to divide.
u64 divisor_word(u64 divisor) {
  const u64 shift = 31 + std::bit_width(divisor - 1);
  return shift << 32 | ceil_div(u64{1} << shift, divisor);
}

u64 weight_count(const Convolution& shape) { return shape.weight_rows() * shape.filters; }

/// The weights' gradient is small and deep, so groups share out the positions. Each split is one
/// more copy of it in the scratch.
u64 most_splits(const Convolution& shape, u64 images) {
  constexpr u64 kFewestPositions = 256;
  constexpr u64 kMostSplits = 256;
  constexpr u64 kMostElements = u64{1} << 21;
  return std::min({ceil_div(images * shape.output().pixels(), kFewestPositions), kMostSplits,
                   ceil_div(kMostElements, weight_count(shape))});
}

struct WindowProduct {
  ConvolutionProduct kind;
  Tensor images;
  Tensor matrix;
  Tensor result;
  Tensor bias;
  Tensor mask;
  u32 steps = 0;
  u64 split_positions = kMaxDimension;
};

void multiply_windows(Device& device, const Convolution& shape, const WindowProduct& product) {
  const bool is_reversed = product.kind == ConvolutionProduct::input_gradient;
  const ImageShape source = is_reversed ? shape.output() : shape.input;
  const ImageShape target = is_reversed ? shape.input : shape.output();
  const auto [size, stride, padding] = shape.window;
  const u64 positions = product.images.rows() * target.pixels();
  require(std::max(positions, weight_count(shape)) < kMaxDimension / 2,
          "convolve: {} pixels in a batch or {} weights are more than the 2^30 that a GPU takes",
          positions, weight_count(shape));
  const u64 rows =
      product.kind == ConvolutionProduct::weight_gradient ? shape.weight_rows() : positions;
  const u64 splits = ceil_div(positions, product.split_positions);
  const Tiling tiling = Tiling::of(device, rows, target.channels, splits);
  launch(device, op_kernels(), "convolve_tiled",
         {splits * tiling.groups(rows, target.channels), kGroupSize},
         {product.images,
          static_cast<u32>(product.kind),
          source.height,
          source.width,
          source.channels,
          size,
          stride,
          padding,
          target.height,
          target.width,
          divisor_word(target.pixels()),
          divisor_word(target.width),
          divisor_word(source.channels),
          divisor_word(size),
          divisor_word(stride),
          static_cast<u32>(positions),
          static_cast<u32>(product.split_positions),
          product.matrix,
          target.channels,
          product.result,
          product.bias,
          product.mask,
          product.steps,
          tiling.word()});
}

}  // namespace

u64 convolution_scratch(const Convolution& shape, u64 images) {
  return most_splits(shape, images) * weight_count(shape);
}

void convolve(Device& device, const Convolution& shape, const Tensor& x, const Tensor& weights,
              const Tensor& bias, bool relu, const Tensor& y) {
  multiply_windows(device, shape,
                   {.kind = ConvolutionProduct::forward,
                    .images = x,
                    .matrix = weights,
                    .result = y,
                    .bias = bias,
                    .steps = finish_steps(false, bool{bias}, relu)});
}

void convolve_backward(Device& device, const Convolution& shape, const Tensor& x,
                       const Tensor& weights, const Tensor& dy,
                       const ConvolutionGradients& gradients, const Tensor& scratch) {
  constexpr u64 kLongestRound = 128;
  const u64 positions = x.rows() * shape.output().pixels();
  const u64 in_split = round_up(ceil_div(positions, most_splits(shape, x.rows())), kLongestRound);
  const Tensor splits = scratch.view(0, ceil_div(positions, in_split), weights.size());
  const u64 flops = 2 * positions * weights.size();
  profiled(device, op_event("convolve backward", flops, x.size() + dy.size() + splits.size()), [&] {
    multiply_windows(device, shape,
                     {.kind = ConvolutionProduct::weight_gradient,
                      .images = x,
                      .matrix = dy,
                      .result = splits,
                      .split_positions = in_split});
  });
  // So few rows are summed by one launch, with no scratch.
  column_sums(device, splits, gradients.weights.view(0, 1, weights.size()), splits);
  if (!gradients.input) return;
  const u64 elements = dy.size() + weights.size() + x.size() + gradients.mask.size();
  profiled(device, op_event("convolve backward", flops, elements), [&] {
    launch(
        device, op_kernels(), "transpose_taps", grid_of_items(weights.size()),
        {static_cast<u32>(weights.size()), shape.input.channels, shape.filters, weights, scratch});
    multiply_windows(
        device, shape,
        {.kind = ConvolutionProduct::input_gradient,
         .images = dy,
         .matrix = scratch,
         .result = gradients.input,
         .mask = gradients.mask,
         .steps = finish_steps(gradients.accumulate, false, false, bool{gradients.mask})});
  });
}

}  // namespace weft::gpu_form
