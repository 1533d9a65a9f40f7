#pragma once

#include <string>

#include "weft/models/network.h"

namespace weft::layers {

/// A value whose rows are images. A dense layer takes `value` as it is.
struct Image {
  Value value;
  ImageShape shape;
};

struct Filters {
  u32 count = 0;
  Window window{.size = 3};
  bool relu = false;
  float gain = 1;  ///< Scales the starting weights; at 1 their variance is 1 / inputs.
};

/// Each window of x · NAME.weight + NAME.bias.
WEFT_API Image convolution(Network& network, const std::string& name, const Image& x,
                           const Filters& filters);

/// The largest value of each channel in each window.
WEFT_API Image max_pool(Network& network, const Image& x, Window window = {.size = 2, .stride = 2});

}  // namespace weft::layers
