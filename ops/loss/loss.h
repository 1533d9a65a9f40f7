#pragma once

#include "weft/runtime/device.h"

namespace weft {

enum class LossKind : u32 {
  logistic,  ///< One logit; the target is 0 or 1.
  softmax,   ///< A logit for each class; the target is the class index, as a float.
  squared,   ///< (output - target)².
};

/// What changes between steps of the loss. It lives in device memory.
struct LossControl {
  float gradient_scale = 1;  ///< 1 / samples for a mean, times any loss scaling.
  u32 history_row = 0;
};

/// Samples are summed in blocks of this many.
constexpr u64 kLossBlock = 256;

/// Writes gradient = gradient_scale · weight · ∂loss/∂outputs, and the sum of weight · loss over
/// block b to history[history_row][b]. A history of many rows lets many steps run before the host
/// reads their losses. `targets` and `weights` are contiguous columns; `weights` may be absent.
WEFT_API void loss(Device& device, LossKind kind, const Tensor& outputs, const Tensor& targets,
                   const Tensor& weights, const Tensor& control, const Tensor& gradient,
                   const Tensor& history);

}  // namespace weft
