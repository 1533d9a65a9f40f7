#pragma once

#include "weft/runtime/device.h"

namespace weft {

/// With g = gradient_scale · gradient, r = learning_rate and d = weight_decay:
///
///   sgd              g += d·w;  w -= r·g
///   adagrad          g += d·w;  first += g²;  w -= r·g / (√first + ε)
///   rowwise_adagrad  as adagrad, with one `first` for each table row that grows by the mean of g²
///                    over the row; on dense weights it is adagrad
///   adam             g += d·w;  first = β1·first + (1-β1)·g;  second = β2·second + (1-β2)·g²;
///                    w -= r·first_correction·first / (√(second_correction·second) + ε)
///   adamw            w -= r·d·w;  then adam without its decay
///   ftrl             s = √(second + g²);  first += g - (s - √second) / r · w;  second += g²;
///                    w = -(first - clamp(first, -l1, l1)) / ((s + ε) / r + d), where s > 0
enum class OptimizerKind : u32 { sgd, adagrad, rowwise_adagrad, adam, adamw, ftrl };

struct UpdateRule {
  OptimizerKind kind = OptimizerKind::adagrad;
  float weight_decay = 0;
  float l1 = 0;
  float beta1 = 0.9F;
  float beta2 = 0.999F;
  float epsilon = 1e-8F;
};

/// How many of `first` and `second` a rule uses. They start at zero.
constexpr u32 state_count(OptimizerKind kind) {
  if (kind == OptimizerKind::sgd) return 0;
  return kind == OptimizerKind::adagrad || kind == OptimizerKind::rowwise_adagrad ? 1 : 2;
}

/// What changes between steps of an update. It lives in device memory.
struct UpdateControl {
  float learning_rate = 0;
  float gradient_scale = 1;
  float first_correction = 1;   ///< 1 / (1 - β1^step)
  float second_correction = 1;  ///< 1 / (1 - β2^step)
};

/// One step on contiguous dense weights. State that the rule does not use may be absent.
WEFT_API void update_dense(Device& device, const UpdateRule& rule, const Tensor& control,
                           const Tensor& gradient, const Tensor& weights, const Tensor& first,
                           const Tensor& second);

/// A sum of squares is left as this many partial sums, which clip_gradients adds up.
constexpr u64 kNormPartials = 256;

/// Fills the kNormPartials elements of `partials` so that they sum to Σ x². x is contiguous.
WEFT_API void square_sums(Device& device, const Tensor& x, const Tensor& partials);

/// `controls` has an UpdateControl in each row, all with one gradient_scale. Lowers that scale, if
/// need be, so that gradient_scale · √Σ partials is at most `max_norm`.
WEFT_API void clip_gradients(Device& device, const Tensor& partials, float max_norm,
                             const Tensor& controls);

}  // namespace weft
