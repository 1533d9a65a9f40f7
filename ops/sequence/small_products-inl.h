// Products too small, and too scattered, to pay for the blocking of the CPU's GEMM.
// Highway includes this once for each instruction set.
#if defined(WEFT_OPS_SEQUENCE_SMALL_PRODUCTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_OPS_SEQUENCE_SMALL_PRODUCTS_INL_H
#undef WEFT_OPS_SEQUENCE_SMALL_PRODUCTS_INL_H
#else
#define WEFT_OPS_SEQUENCE_SMALL_PRODUCTS_INL_H
#endif

#include "weft/ops/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

constexpr bool kHas32Registers = HWY_ARCH_ARM_A64 || kFullLanes == 16;

/// c = a · b, or c += a · b, for a tile that stays in registers. `a` is a function of a row and a
/// depth. An element's bits do not depend on the tile's shape.
template <u64 kRows, u64 kVectors, class Left>
HWY_INLINE void multiply_in_registers(const Left& a, Rows b, u64 depth, Rows c, bool accumulate) {
  const Full d;
  hn::Vec<Full> sums[kRows][kVectors];
  WEFT_UNROLL for (u64 i = 0; i < kRows; ++i) {
    WEFT_UNROLL for (u64 v = 0; v < kVectors; ++v) {
      sums[i][v] = accumulate ? hn::LoadU(d, c[i] + v * kFullLanes) : hn::Zero(d);
    }
  }
  for (u64 k = 0; k < depth; ++k) {
    hn::Vec<Full> right[kVectors];
    WEFT_UNROLL for (u64 v = 0; v < kVectors; ++v) right[v] = hn::LoadU(d, b[k] + v * kFullLanes);
    WEFT_UNROLL for (u64 i = 0; i < kRows; ++i) {
      const auto left = hn::Set(d, a(i, k));
      WEFT_UNROLL for (u64 v = 0; v < kVectors; ++v) {
        sums[i][v] = hn::MulAdd(left, right[v], sums[i][v]);
      }
    }
  }
  WEFT_UNROLL for (u64 i = 0; i < kRows; ++i) {
    WEFT_UNROLL for (u64 v = 0; v < kVectors; ++v) hn::StoreU(sums[i][v], d, c[i] + v * kFullLanes);
  }
}

/// Of a square with a vector in each row.
HWY_INLINE void transpose_square(Rows source, Rows target) {
  const Full d;
  hn::Vec<Full> rows[kFullLanes];
  WEFT_UNROLL for (u64 i = 0; i < kFullLanes; ++i) rows[i] = hn::LoadU(d, source[i]);
#if HWY_TARGET != HWY_SCALAR
  // Each turn rotates the bits of an element's place by one.
  WEFT_UNROLL for (u64 turn = 1; turn < kFullLanes; turn *= 2) {
    hn::Vec<Full> dealt[kFullLanes];
    WEFT_UNROLL for (u64 i = 0; i < kFullLanes / 2; ++i) {
      dealt[i] = hn::ConcatEven(d, rows[2 * i + 1], rows[2 * i]);
      dealt[i + kFullLanes / 2] = hn::ConcatOdd(d, rows[2 * i + 1], rows[2 * i]);
    }
    WEFT_UNROLL for (u64 i = 0; i < kFullLanes; ++i) rows[i] = dealt[i];
  }
#endif
  WEFT_UNROLL for (u64 i = 0; i < kFullLanes; ++i) hn::StoreU(rows[i], d, target[i]);
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
