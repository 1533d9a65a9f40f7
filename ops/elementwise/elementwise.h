#pragma once

#include "weft/runtime/device.h"

// Tensors may have strides, and an output may be one of the inputs.
namespace weft {

/// y = a·x + b·y. With b = 0 the old y is not read.
WEFT_API void scale_add(Device& device, float a, const Tensor& x, float b, const Tensor& y);

/// y = a ⊙ b + addend. The addend may be absent.
WEFT_API void multiply_add(Device& device, const Tensor& a, const Tensor& b, const Tensor& addend,
                           const Tensor& y);

/// Zeroes `gradient` wherever `output` is not positive.
WEFT_API void relu_backward(Device& device, const Tensor& output, const Tensor& gradient);

/// What changes between steps of dropout. It lives in device memory.
struct DropoutControl {
  u32 step = 0;
  u32 first_sample = 0;  ///< Where this batch starts in a batch that several ranks share.
};

/// A bijection that scatters neighbouring values, cheap in SIMD and on GPUs.
constexpr u32 mix32(u32 value) {
  value = (value ^ (value >> 16)) * 0x7feb352dU;
  value = (value ^ (value >> 15)) * 0x846ca68bU;
  return value ^ (value >> 16);
}

constexpr u32 dropout_row_key(u32 seed, DropoutControl control, u32 row) {
  return mix32(mix32(seed + mix32(control.step)) + control.first_sample + row);
}

/// An element is kept if the top 24 bits of mix32(row key + column · kDropoutColumnGap) reach this.
constexpr u32 dropout_threshold(float rate) { return static_cast<u32>(rate * 0x1p24F); }
constexpr u32 kDropoutColumnGap = 0x9e3779b9U;

/// y = x / (1 - rate) where kept, else 0. The same call on a gradient is the backward pass.
WEFT_API void dropout(Device& device, const Tensor& x, const Tensor& y, float rate, u32 seed,
                      const Tensor& control);

/// Encodes each x in [-1, 1] in pieces = y.columns / x.columns bins, so that a dense layer can
/// learn a piecewise-linear function of it:
/// y[i][c·pieces + p] = clamp((x[i][c] + 1) / 2 · pieces - p, 0, 1) - 1/2.
WEFT_API void piecewise_linear(Device& device, const Tensor& x, const Tensor& y);

}  // namespace weft
