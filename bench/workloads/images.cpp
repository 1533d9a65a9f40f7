#include "weft/bench/workloads/images.h"

#include "weft/models/image_layers.h"
#include "weft/models/layers.h"
#include "weft/support/fail.h"

namespace weft::bench {

Network image_network(ImageShape image, u64 classes) {
  constexpr u32 kLeastSide = 6;
  require(std::min(image.height, image.width) >= kLeastSide,
          "the cnn workload needs images of at least {0}x{0}, not {1}x{2}", kLeastSide,
          image.height, image.width);
  Network network({.numbers = static_cast<u32>(image.size())});
  layers::Image x{network.numbers(), image};
  x = layers::convolution(network, "convolution0", x, {.count = 32, .relu = true});
  x = layers::convolution(network, "convolution1", x, {.count = 64, .relu = true});
  x = layers::max_pool(network, x);
  const Value hidden = layers::dense(network, "hidden0", x.value, {.units = 128, .relu = true});
  layers::dense(network, "output", hidden, {.units = classes});
  return network;
}

// Each class is a pattern of 4×4 squares, seen shifted and through noise. One label in ten is drawn
// afresh, so that the loss does not fall to nothing.
u32 draw_image(ImageShape image, const Random& random, u64 row, std::span<float> pixels) {
  const Random own = random.stream(1).stream(row);
  const u64 kind = own.bits(0) % kGeneratedClasses;
  const Random pattern = random.stream(2).stream(kind);
  const u64 down = own.bits(1) % 4;
  const u64 across = own.bits(2) % 4;
  const Random noise = own.stream(0);
  for (u64 line = 0; line < image.height; ++line) {
    const u64 squares = pattern.bits((line + down) / 4);
    for (u64 column = 0; column < image.width; ++column) {
      const u64 at = line * image.width + column;
      const u64 shade = (squares >> ((column + across) / 4 % 64) & 1) * 128 + noise.bits(at) % 128;
      pixels[at] = static_cast<float>(shade) / 256;
    }
  }
  return static_cast<u32>(own.bits(3) % 10 == 0 ? own.bits(4) % kGeneratedClasses : kind);
}

}  // namespace weft::bench
