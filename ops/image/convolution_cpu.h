#pragma once

#include "weft/ops/image/convolution.h"

namespace weft::cpu {

/// How the host computes a convolution. The thread count has no say in it, nor so in the bits.
struct ConvolutionPlan {
  /// Winograd's F(4×4, 3×3) makes a tile of 4×4 outputs from one product at each of 36 points.
  static constexpr u64 kTileSide = 4;
  static constexpr u64 kPoints = 36;
  static constexpr u64 kWidestVector = 16;

  ConvolutionPlan(const Convolution& convolution, u64 image_count)
      : shape(convolution),
        images(image_count),
        tiles_down(ceil_div(shape.output().height, kTileSide)),
        tiles_across(ceil_div(shape.output().width, kTileSide)),
        winograd(shape.window.size == 3 && shape.window.stride == 1 &&
                 shape.input.channels % kWidestVector == 0 && shape.filters % kWidestVector == 0 &&
                 tiles() * kPoints <= 6 * shape.output().pixels()),
        run(ceil_div(kPixelsInRun, shape.output().pixels())),
        most_chunks(std::min(ceil_div(images, run),
                             std::clamp<u64>(kMostPartials / partial_size(), 1, kMostChunks))) {}

  u64 tiles() const { return tiles_down * tiles_across; }
  /// Of one pass's products, as they are computed.
  u64 flops() const {
    const u64 products = winograd ? tiles() * kPoints * shape.input.channels
                                  : shape.output().pixels() * shape.weight_rows();
    return 2 * images * products * shape.filters;
  }

  /// The distance between the points' matrices. The extra line keeps them in different cache sets.
  static constexpr u64 plane(u64 rows, u64 columns) { return rows * columns + kWidestVector; }

  /// The scratch holds the transformed weights, then each chunk's weight and bias gradients.
  u64 transformed_size() const {
    return winograd ? kPoints * plane(shape.input.channels, shape.filters) : 0;
  }
  u64 partial_size() const { return (shape.weight_rows() + 1) * shape.filters; }
  u64 scratch() const { return transformed_size() + most_chunks * partial_size(); }

  Convolution shape;
  u64 images;
  u64 tiles_down;
  u64 tiles_across;
  bool winograd;
  u64 run;          ///< Going back, so many images are worked on together, in the cache.
  u64 most_chunks;  ///< A chunk is some runs, which one task sums.

 private:
  static constexpr u64 kPixelsInRun = 1024;
  static constexpr u64 kMostChunks = 64;
  static constexpr u64 kMostPartials = u64{1} << 24;
};

void convolve(Device& device, const ConvolutionPlan& plan, const Tensor& x, const Tensor& weights,
              const Tensor& bias, bool relu, const Tensor& y, const Tensor& scratch);
void convolve_backward(Device& device, const ConvolutionPlan& plan, const Tensor& x,
                       const Tensor& weights, const Tensor& dy,
                       const ConvolutionGradients& gradients, const Tensor& scratch);

}  // namespace weft::cpu
