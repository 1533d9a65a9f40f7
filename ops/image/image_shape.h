#pragma once

#include "weft/runtime/base.h"

namespace weft {

/// An image is one row of a contiguous tensor: line by line, pixel by pixel, channels last.
struct ImageShape {
  u32 height = 0;
  u32 width = 0;
  u32 channels = 1;

  constexpr u64 pixels() const { return u64{height} * width; }
  constexpr u64 size() const { return pixels() * channels; }
  bool operator==(const ImageShape&) const = default;
};

/// A square that slides over an image, to which `padding` pixels are added on every side.
struct Window {
  u32 size = 1;
  u32 stride = 1;
  u32 padding = 0;

  /// Its positions along one side of an image.
  constexpr u32 positions(u32 length) const { return (length + 2 * padding - size) / stride + 1; }
};

}  // namespace weft
