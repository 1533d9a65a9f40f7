#include "weft/ops/normalization/normalization_cpu.h"

#include "weft/runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/ops/normalization/normalization_cpu.cpp"
#include <hwy/foreach_target.h>

#include <array>
#include <cmath>

#include "weft/ops/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {
namespace {

/// Of term(tag, column) over a row.
template <class Term>
HWY_INLINE float sum_across(u64 width, const Term& term) {
  const Full d;
  auto sums = hn::Zero(d);
  u64 at = 0;
  for (; at + kFullLanes <= width; at += kFullLanes) sums += term(d, at);
  float total = hn::GetLane(hn::SumOfLanes(d, sums));
  for (; at < width; ++at) total += hn::GetLane(term(hn::CappedTag<float, 1>(), at));
  return total;
}

/// A row, which reads as normalised.
struct NormalRow {
  template <class D>
  HWY_INLINE hn::Vec<D> at(D d, u64 column) const {
    return (hn::LoadU(d, x + column) - hn::Set(d, mean)) * hn::Set(d, scale);
  }

  const float* x = nullptr;
  float mean = 0;
  float scale = 1;
};

/// Calls body(row, its NormalRow) on all threads. A row's sums wait on each other, so each is taken
/// for a few rows before the next.
template <class Body>
void for_normal_rows(Threads& threads, NormRule rule, const Tensor& x, const Body& body) {
  constexpr u64 kAtOnce = 16;
  const u64 width = x.columns();
  const Rows rows(x);
  for_rows(threads, ceil_div(x.rows(), kAtOnce), kAtOnce * width, [&](u64 block) WEFT_VECTOR {
    std::array<NormalRow, kAtOnce> normal;
    const u64 first = block * kAtOnce;
    const u64 count = std::min(kAtOnce, x.rows() - first);
    for (u64 i = 0; i < count; ++i) {
      const float* const row = normal[i].x = rows[first + i];
      if (rule.mean_share == 0) continue;
      normal[i].mean = rule.mean_share * sum_across(width, [&](auto d, u64 j) WEFT_VECTOR {
                         return hn::LoadU(d, row + j);
                       });
    }
    for (u64 i = 0; i < count; ++i) {
      const float squares = sum_across(width, [row = normal[i]](auto d, u64 j) WEFT_VECTOR {
        const auto centred = hn::LoadU(d, row.x + j) - hn::Set(d, row.mean);
        return centred * centred;
      });
      normal[i].scale = 1 / std::sqrt(rule.square_share * squares + rule.epsilon);
    }
    for (u64 i = 0; i < count; ++i) body(first + i, normal[i]);
  });
}

}  // namespace

void run_normalize(Threads& threads, NormRule rule, const Tensor& x, const Tensor& weight,
                   const Tensor& bias, const Tensor& y) {
  const float* const gains = weight.host_data();
  const float* const shifts = bias.host_data();
  const u64 width = x.columns();
  for_normal_rows(threads, rule, x, [=, out = Rows(y)](u64 i, NormalRow row) WEFT_VECTOR {
    for_vectors(width, [=, target = out[i]](auto d, u64 j) WEFT_VECTOR {
      auto value = row.at(d, j);
      if (gains) value = hn::MulAdd(value, hn::LoadU(d, gains + j), hn::LoadU(d, shifts + j));
      hn::StoreU(value, d, target + j);
    });
  });
}

void run_normalize_backward(Threads& threads, NormRule rule, const Tensor& x, const Tensor& weight,
                            const Tensor& y_gradient, const Tensor& x_gradient, bool accumulate,
                            const Tensor& weight_terms) {
  const float* const gains = weight.host_data();
  const u64 width = x.columns();
  const Rows above(y_gradient);
  const Rows below(x_gradient);
  const Rows terms(weight_terms);
  for_normal_rows(threads, rule, x, [=](u64 i, NormalRow row) WEFT_VECTOR {
    const float* const dy = above[i];
    const auto slope = [=](auto d, u64 j) WEFT_VECTOR {
      return gains ? hn::LoadU(d, dy + j) * hn::LoadU(d, gains + j) : hn::LoadU(d, dy + j);
    };
    const float level = rule.mean_share * sum_across(width, slope);
    const float along = rule.square_share * sum_across(width, [&](auto d, u64 j) WEFT_VECTOR {
                          return slope(d, j) * row.at(d, j);
                        });
    for_vectors(width, [=, dx = below[i], term = terms[i]](auto d, u64 j) WEFT_VECTOR {
      const auto normal = row.at(d, j);
      const auto across = hn::NegMulAdd(normal, hn::Set(d, along), slope(d, j) - hn::Set(d, level));
      if (gains) hn::StoreU(hn::LoadU(d, dy + j) * normal, d, term + j);
      const auto old = accumulate ? hn::LoadU(d, dx + j) : hn::Zero(d);
      hn::StoreU(hn::MulAdd(across, hn::Set(d, row.scale), old), d, dx + j);
    });
  });
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::cpu {

HWY_EXPORT(run_normalize);
HWY_EXPORT(run_normalize_backward);

void normalize(Threads& threads, NormRule rule, const Tensor& x, const Tensor& weight,
               const Tensor& bias, const Tensor& y) {
  HWY_DYNAMIC_DISPATCH(run_normalize)(threads, rule, x, weight, bias, y);
}

void normalize_backward(Threads& threads, NormRule rule, const Tensor& x, const Tensor& weight,
                        const Tensor& y_gradient, const Tensor& x_gradient, bool accumulate,
                        const Tensor& weight_terms) {
  HWY_DYNAMIC_DISPATCH(run_normalize_backward)
  (threads, rule, x, weight, y_gradient, x_gradient, accumulate, weight_terms);
}

}  // namespace weft::cpu
#endif
