#include "weft/ops/optimizer/optimizer_cpu.h"

#include "weft/runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/ops/optimizer/optimizer_cpu.cpp"
#include <hwy/foreach_target.h>

#include <cmath>
#include <numeric>

#include "weft/ops/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

/// AVX-512 estimates better than the instructions for narrower vectors, and a weight's bits must
/// not depend on where in a run it lies.
template <class D>
HWY_INLINE hn::Vec<D> estimate_inverse_root([[maybe_unused]] D d, hn::Vec<D> x) {
#if HWY_TARGET == HWY_AVX3
  if constexpr (hn::MaxLanes(D()) < kFullLanes) {
    const hn::Twice<D> wider;
    return hn::LowerHalf(d, estimate_inverse_root(wider, hn::ZeroExtendVector(wider, x)));
  }
#endif
  return hn::ApproximateReciprocalSqrt(x);
}

/// The square root shares one slow unit with the division after it. An estimate and a step of
/// Newton's method leave that unit free, and are good to 3e-7.
template <class D>
HWY_INLINE hn::Vec<D> root_of(D d, hn::Vec<D> x) {
  if constexpr (!HWY_ARCH_X86 || HWY_TARGET > HWY_AVX2) return hn::Sqrt(x);
  // Keeps the estimate finite at zero, far below anything that epsilon would not hide.
  const auto inverse = estimate_inverse_root(d, x + hn::Set(d, 1e-36F));
  const auto root = x * inverse;
  return hn::MulAdd(hn::NegMulAdd(root, root, x), inverse * hn::Set(d, 0.5F), root);
}

template <OptimizerKind kKind>
void update_elements(const UpdateRule& rule_in, const UpdateControl& control_in,
                     const float* gradient, float* weights, float* first, float* second,
                     u64 width) {
  // Copies cannot alias the weights, so they stay in registers.
  const UpdateRule rule = rule_in;
  const UpdateControl control = control_in;
  for_vectors(width, [&](auto d, u64 j) WEFT_VECTOR {
    const auto set = [&](float value) WEFT_VECTOR { return hn::Set(d, value); };
    const auto rate = set(control.learning_rate);
    auto w = hn::LoadU(d, weights + j);
    auto g = hn::LoadU(d, gradient + j) * set(control.gradient_scale);
    if constexpr (kKind == OptimizerKind::adamw) {
      w = hn::NegMulAdd(rate * set(rule.weight_decay), w, w);
    } else if constexpr (kKind != OptimizerKind::ftrl) {
      g = hn::MulAdd(set(rule.weight_decay), w, g);
    }

    if constexpr (kKind == OptimizerKind::sgd) {
      w = hn::NegMulAdd(rate, g, w);
    } else if constexpr (kKind == OptimizerKind::adagrad) {
      const auto squares = hn::MulAdd(g, g, hn::LoadU(d, first + j));
      hn::StoreU(squares, d, first + j);
      w = hn::NegMulAdd(rate, g / (root_of(d, squares) + set(rule.epsilon)), w);
    } else if constexpr (kKind == OptimizerKind::ftrl) {
      const auto before = hn::LoadU(d, second + j);
      const auto squares = hn::MulAdd(g, g, before);
      const auto root = hn::Sqrt(squares);
      const auto linear = hn::LoadU(d, first + j) + g - (root - hn::Sqrt(before)) / rate * w;
      hn::StoreU(linear, d, first + j);
      hn::StoreU(squares, d, second + j);
      const auto shrunk = hn::Clamp(linear, set(-rule.l1), set(rule.l1)) - linear;
      const auto solved = shrunk / ((root + set(rule.epsilon)) / rate + set(rule.weight_decay));
      w = hn::IfThenElse(hn::Gt(root, hn::Zero(d)), solved, w);
    } else {
      const auto mean =
          hn::MulAdd(set(rule.beta1), hn::LoadU(d, first + j), set(1 - rule.beta1) * g);
      const auto squares =
          hn::MulAdd(set(rule.beta2), hn::LoadU(d, second + j), set(1 - rule.beta2) * g * g);
      hn::StoreU(mean, d, first + j);
      hn::StoreU(squares, d, second + j);
      const auto spread = root_of(d, set(control.second_correction) * squares) + set(rule.epsilon);
      w = hn::NegMulAdd(rate * set(control.first_correction), mean / spread, w);
    }
    hn::StoreU(w, d, weights + j);
  });
}

RowUpdate choose_row_update(OptimizerKind kind) {
  switch (kind) {
    case OptimizerKind::sgd:
      return update_elements<OptimizerKind::sgd>;
    case OptimizerKind::adagrad:
    case OptimizerKind::rowwise_adagrad:
      return update_elements<OptimizerKind::adagrad>;
    case OptimizerKind::adam:
      return update_elements<OptimizerKind::adam>;
    case OptimizerKind::adamw:
      return update_elements<OptimizerKind::adamw>;
    case OptimizerKind::ftrl:
      break;
  }
  return update_elements<OptimizerKind::ftrl>;
}

void run_square_sums(Threads& threads, const Tensor& x, const Tensor& partials) {
  const u64 piece = round_up(ceil_div(x.size(), kNormPartials), kFloatsInLine);
  for_rows(threads, kNormPartials, piece, [&](u64 index) WEFT_VECTOR {
    const u64 first = std::min(x.size(), index * piece);
    partials.host_data()[index] =
        sum_of_squares(x.host_data() + first, std::min(piece, x.size() - first));
  });
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::cpu {

HWY_EXPORT(choose_row_update);
HWY_EXPORT(run_square_sums);

RowUpdate row_update(OptimizerKind kind) { return HWY_DYNAMIC_DISPATCH(choose_row_update)(kind); }

void update_dense(Threads& threads, const UpdateRule& rule, const Tensor& control,
                  const Tensor& gradient, const Tensor& weights, const Tensor& first,
                  const Tensor& second) {
  constexpr u64 kWeightsInTask = 4096;
  const RowUpdate update = row_update(rule.kind);
  const auto& step = *reinterpret_cast<const UpdateControl*>(control.host_data());
  threads.run_ranges(weights.size(), kWeightsInTask, [&](u64 begin, u64 end) {
    const auto at = [&](const Tensor& tensor) {
      return tensor ? tensor.host_data() + begin : nullptr;
    };
    update(rule, step, at(gradient), at(weights), at(first), at(second), end - begin);
  });
}

void square_sums(Threads& threads, const Tensor& x, const Tensor& partials) {
  HWY_DYNAMIC_DISPATCH(run_square_sums)(threads, x, partials);
}

void clip_gradients(const Tensor& partials, float max_norm, const Tensor& controls) {
  const float* const squares = partials.host_data();
  const double norm = std::sqrt(std::accumulate(squares, squares + partials.size(), 0.0));
  for (u64 row = 0; row < controls.rows(); ++row) {
    auto& control =
        *reinterpret_cast<UpdateControl*>(controls.host_data() + row * controls.stride());
    if (control.gradient_scale * norm > max_norm) {
      control.gradient_scale = static_cast<float>(max_norm / norm);
    }
  }
}

}  // namespace weft::cpu
#endif
