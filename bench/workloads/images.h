#pragma once

#include <span>

#include "weft/models/network.h"
#include "weft/runtime/random.h"

// The `cnn` workload's network and its generated images.
namespace weft::bench {

constexpr u32 kGeneratedClasses = 10;

/// Convolutions of 3×3×32 and 3×3×64, max-pooling by 2, 128 units, and a score for each class.
Network image_network(ImageShape image, u64 classes);

/// Draws one image of one channel, in exact arithmetic, and returns its label.
u32 draw_image(ImageShape image, const Random& random, u64 row, std::span<float> pixels);

}  // namespace weft::bench
