#include "weft/bench/verify/arithmetic_cpu.h"

#include "weft/runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/bench/verify/arithmetic_cpu.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace weft::bench::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

double run_fma(u64 rounds) {
  // Enough chains to hide the latency of every FMA unit, and few enough to stay in registers.
  constexpr int kChains = HWY_ARCH_ARM_A64 ? 16 : 12;
  const hn::ScalableTag<float> d;
  // Volatile, so that the compiler can neither work the loop out nor drop it.
  volatile float opaque = 0x1p-12F;
  const auto factor = hn::Set(d, opaque);
  hn::Vec<decltype(d)> chains[kChains];
  WEFT_UNROLL for (int i = 0; i < kChains; ++i) chains[i] = hn::Set(d, opaque * (i + 1));
  for (u64 round = 0; round < rounds; ++round) {
    WEFT_UNROLL for (auto& chain : chains) chain = hn::NegMulAdd(chain, factor, factor);
  }
  WEFT_UNROLL for (int i = 1; i < kChains; ++i) chains[0] = chains[0] + chains[i];
  opaque = hn::GetLane(hn::SumOfLanes(d, chains[0]));
  return 2.0 * kChains * static_cast<double>(hn::Lanes(d) * rounds);
}

void run_sweep(float* values, u64 count, u64 passes) {
  const hn::ScalableTag<float> d;
  const u64 lanes = hn::Lanes(d);
  const auto one = hn::Set(d, 1);
  for (u64 pass = 0; pass < passes; ++pass) {
    for (u64 i = 0; i + 4 * lanes <= count; i += 4 * lanes) {
      WEFT_UNROLL for (u64 j = 0; j < 4; ++j) {
        float* const vector = values + i + j * lanes;
        hn::StoreU(hn::LoadU(d, vector) + one, d, vector);
      }
    }
    // Or the compiler would merge the passes.
    asm volatile("" : : : "memory");
  }
}

void run_row_product(const double* a, u64 a_stride, const double* b, u64 k, u64 n,
                     double* HWY_RESTRICT c) {
  for (u64 i = 0; i < k; ++i) {
    const double factor = a[i * a_stride];
    for (u64 j = 0; j < n; ++j) c[j] += factor * b[i * n + j];
  }
}

}  // namespace weft::bench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::bench {

HWY_EXPORT(run_fma);
HWY_EXPORT(run_sweep);
HWY_EXPORT(run_row_product);

double spin_fma(u64 rounds) { return HWY_DYNAMIC_DISPATCH(run_fma)(rounds); }

void sweep_floats(float* values, u64 count, u64 passes) {
  HWY_DYNAMIC_DISPATCH(run_sweep)(values, count, passes);
}

void add_row_product(const double* a, u64 a_stride, const double* b, u64 k, u64 n, double* c) {
  HWY_DYNAMIC_DISPATCH(run_row_product)(a, a_stride, b, k, n, c);
}

}  // namespace weft::bench
#endif
