#pragma once

#include "op_kernels.h"
#include "weft/ops/checks.h"
#include "weft/ops/image/image_shape.h"
#include "weft/ops/launching.h"

// What convolution and pooling share.
namespace weft {

inline void require_window(std::string_view op, ImageShape image, Window window) {
  // Far beyond real use, and it keeps the arithmetic on sides within 32 bits.
  constexpr u32 kLongestSide = 1 << 20;
  constexpr u32 kLargestWindow = 1 << 10;
  const auto [height, width, channels] = image;
  require(std::min({height, width, channels}) > 0 &&
              std::max({height, width, channels}) <= kLongestSide && image.size() <= kMaxDimension,
          "{}: an image of {}x{}x{} is empty, or has a side above 2^20 or more than 2^31 elements",
          op, height, width, channels);
  require(window.size <= kLargestWindow && window.padding < window.size,
          "{}: a window's size must be 1 to {} and above its padding, not {} with padding {}", op,
          kLargestWindow, window.size, window.padding);
  require(window.stride > 0 && window.stride <= kLongestSide,
          "{}: the stride must be 1 to 2^20, not {}", op, window.stride);
  require(window.size <= std::min(height, width) + 2 * window.padding,
          "{}: a window of {} does not fit an image of {}x{} with padding {}", op, window.size,
          height, width, window.padding);
}

/// Launches a kernel of image.kernel on `pixels` runs of channels. On a GPU an item takes one four
/// of them; on a processor, where finding a pixel costs more than moving it, all.
template <class... Rest>
void launch_on_pixels(Device& device, std::string_view kernel, ImageShape image, Window window,
                      u64 pixels, const Rest&... rest) {
  const auto lanes =
      static_cast<u32>(device.info().takes_gpu_forms() ? fours_in(image.channels) : 1);
  launch(device, op_kernels(), kernel, grid_of_items(pixels * lanes),
         {image.height, image.width, image.channels, window.size, window.stride, window.padding,
          window.positions(image.height), window.positions(image.width), lanes, pixels, rest...});
}

}  // namespace weft
