#include "weft/ops/loss/loss_cpu.h"

#include "weft/runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/ops/loss/loss_cpu.cpp"
#include <hwy/foreach_target.h>

#include <hwy/contrib/math/math-inl.h>

#include <cmath>

#include "weft/ops/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

/// One block of samples. The arrays are padded, so that every vector is whole.
struct LossBlock {
  HWY_ALIGN float outputs[kLossBlock] = {};
  HWY_ALIGN float targets[kLossBlock] = {};
  HWY_ALIGN float losses[kLossBlock];
  HWY_ALIGN float slopes[kLossBlock];
};

void logistic_losses(LossBlock& block, u64 count) {
  const Full d;
  const auto one = hn::Set(d, 1);
  for (u64 i = 0; i < count; i += kFullLanes) {
    const auto logit = hn::Load(d, block.outputs + i);
    const auto target = hn::Load(d, block.targets + i);
    // Beyond this the exponential is below the smallest normal float.
    const auto small = hn::Exp(d, hn::Neg(hn::Min(hn::Abs(logit), hn::Set(d, 87))));
    const auto probability = hn::IfThenElse(hn::Lt(logit, hn::Zero(d)), small, one) / (one + small);
    hn::Store(hn::Max(logit, hn::Zero(d)) - logit * target + hn::Log1p(d, small), d,
              block.losses + i);
    hn::Store(probability - target, d, block.slopes + i);
  }
}

void squared_losses(LossBlock& block, u64 count) {
  for (u64 i = 0; i < count; ++i) {
    const float error = block.outputs[i] - block.targets[i];
    block.losses[i] = error * error;
    block.slopes[i] = 2 * error;
  }
}

float softmax_loss(const float* logits, u64 classes, float target, float scale, float* gradient) {
  const u64 label = std::min(static_cast<u64>(std::max(target, 0.0F)), classes - 1);
  const float largest = *std::max_element(logits, logits + classes);
  const float margin = largest - logits[label];
  float total = 0;
  for (u64 c = 0; c < classes; ++c) total += gradient[c] = std::exp(logits[c] - largest);
  for (u64 c = 0; c < classes; ++c)
    gradient[c] = (gradient[c] / total - (c == label ? 1 : 0)) * scale;
  return std::log(total) + margin;
}

void run_loss(Threads& threads, LossKind kind, const Tensor& outputs, const Tensor& targets,
              const Tensor& weights, const Tensor& control, const Tensor& gradient,
              const Tensor& history) {
  const LossControl step = *reinterpret_cast<const LossControl*>(control.host_data<u32>());
  const Rows in(outputs);
  const Rows out(gradient);
  const float* const target = targets.host_data();
  const float* const weight = weights.host_data();
  threads.run_ranges(outputs.rows(), kLossBlock, [&](u64 first, u64 end) HWY_ATTR {
    const u64 count = end - first;
    const auto weight_of = [&](u64 i) { return weight ? weight[first + i] : 1.0F; };
    LossBlock block;
    if (kind == LossKind::softmax) {
      for (u64 i = 0; i < count; ++i) {
        block.losses[i] = softmax_loss(in[first + i], outputs.columns(), target[first + i],
                                       step.gradient_scale * weight_of(i), out[first + i]);
      }
    } else {
      for (u64 i = 0; i < count; ++i) block.outputs[i] = *in[first + i];
      std::copy_n(target + first, count, block.targets);
      (kind == LossKind::logistic ? logistic_losses : squared_losses)(block, count);
      for (u64 i = 0; i < count; ++i) {
        *out[first + i] = block.slopes[i] * step.gradient_scale * weight_of(i);
      }
    }
    double total = 0;
    for (u64 i = 0; i < count; ++i) total += block.losses[i] * weight_of(i);
    Rows{history}[step.history_row][first / kLossBlock] = static_cast<float>(total);
  });
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::cpu {

HWY_EXPORT(run_loss);

void loss(Threads& threads, LossKind kind, const Tensor& outputs, const Tensor& targets,
          const Tensor& weights, const Tensor& control, const Tensor& gradient,
          const Tensor& history) {
  HWY_DYNAMIC_DISPATCH(run_loss)
  (threads, kind, outputs, targets, weights, control, gradient, history);
}

}  // namespace weft::cpu
#endif
