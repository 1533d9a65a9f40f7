#pragma once

#include <algorithm>

#include "weft/ops/image/image_shape.h"

namespace weft::cpu {

/// The part of one window that lies inside its image.
struct ClippedWindow {
  u64 pixel;  ///< Its first pixel, counted from the first image's.
  u32 tap;    ///< That pixel's place in the window.
  u32 lines;
  u32 columns;
};

/// Steps through the windows of a run of images, in the order of the output's pixels.
class WindowWalk {
 public:
  WindowWalk(ImageShape image, Window window, u64 first)
      : image_(image),
        window_(window),
        down_(window.positions(image.height)),
        across_(window.positions(image.width)),
        index_(first / across_ / down_),
        line_(static_cast<u32>(first / across_ % down_)),
        column_(static_cast<u32>(first % across_)) {}

  ClippedWindow next() {
    const auto [size, stride, padding] = window_;
    const u32 top = std::max(line_ * stride, padding);
    const u32 left = std::max(column_ * stride, padding);
    const ClippedWindow clipped{
        (index_ * image_.height + top - padding) * image_.width + left - padding,
        (top - line_ * stride) * size + left - column_ * stride,
        std::min(line_ * stride + size, image_.height + padding) - top,
        std::min(column_ * stride + size, image_.width + padding) - left};
    if (++column_ == across_) {
      column_ = 0;
      if (++line_ == down_) {
        line_ = 0;
        ++index_;
      }
    }
    return clipped;
  }

 private:
  ImageShape image_;
  Window window_;
  u32 down_;
  u32 across_;
  u64 index_;
  u32 line_;
  u32 column_;
};

}  // namespace weft::cpu
