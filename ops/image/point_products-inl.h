// The small products at Winograd's points. Their factors are in the cache and need neither packing
// nor edges, so the memory bus is free meanwhile to fetch the images that come next.
// Highway includes this once for each instruction set.
#if defined(WEFT_OPS_POINT_PRODUCTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_OPS_POINT_PRODUCTS_INL_H
#undef WEFT_OPS_POINT_PRODUCTS_INL_H
#else
#define WEFT_OPS_POINT_PRODUCTS_INL_H
#endif

#include <array>
#include <span>

#include "weft/ops/rows-inl.h"
#include "weft/runtime/host.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE::winograd {

using Vector = hn::Vec<Full>;

/// Memory to bring into the second-level cache, a few lines at a time.
struct Wanted {
  HWY_INLINE void fetch(u64 lines) {
    for (std::span<const float>& range : ranges) {
      if (range.empty()) continue;
      const u64 count = std::min<u64>(range.size(), lines * kFloatsInLine);
      for (u64 i = 0; i < count; i += kFloatsInLine) __builtin_prefetch(&range[i], 0, 2);
      range = range.subspan(count);
      return;
    }
  }

  std::array<std::span<const float>, 2> ranges;
};

/// c = a · b, or c += a · b. The rows are rounded up to kRowUnit; b and c are contiguous.
struct PointProduct {
  static constexpr u64 kRowUnit = 8;

  u64 rows;
  u64 columns;
  u64 depth;
  HostMatrix a;
  const float* b;
  float* c;
  bool accumulate = false;
};

template <u64 kRows, u64 kVectors>
HWY_INLINE void multiply_tile(const PointProduct& p, u64 row, u64 column) {
  const Full d;
  const u64 stride = p.columns;
  float* const c = p.c + row * stride + column;
  Vector sums[kRows][kVectors];
  WEFT_UNROLL for (u64 r = 0; r < kRows; ++r) {
    WEFT_UNROLL for (u64 v = 0; v < kVectors; ++v) {
      sums[r][v] = hn::Zero(d);
      __builtin_prefetch(c + r * stride + v * kFullLanes);
    }
  }
  const float* a = p.a.at(row, 0).data;
  const float* b = p.b + column;
  for (u64 k = p.depth; k > 0; --k, a += p.a.column_stride, b += stride) {
    Vector line[kVectors];
    WEFT_UNROLL for (u64 v = 0; v < kVectors; ++v) line[v] = hn::LoadU(d, b + v * kFullLanes);
    WEFT_UNROLL for (u64 r = 0; r < kRows; ++r) {
      const Vector factor = hn::Set(d, a[r * p.a.row_stride]);
      WEFT_UNROLL for (u64 v = 0; v < kVectors; ++v) {
        sums[r][v] = hn::MulAdd(factor, line[v], sums[r][v]);
      }
    }
  }
  WEFT_UNROLL for (u64 r = 0; r < kRows; ++r) {
    WEFT_UNROLL for (u64 v = 0; v < kVectors; ++v) {
      float* const target = c + r * stride + v * kFullLanes;
      hn::StoreU(p.accumulate ? sums[r][v] + hn::LoadU(d, target) : sums[r][v], d, target);
    }
  }
}

/// Half the registers hold sums.
constexpr u64 kSumsInTile = HWY_ARCH_ARM_A64 || HWY_TARGET == HWY_AVX3 ? 16 : 8;

/// Covers the columns from `column` on with the widest tiles that fit.
template <u64 kVectors = kSumsInTile / 4>
HWY_NOINLINE void multiply(const PointProduct product, Wanted& wanted, u64 column = 0) {
  constexpr u64 kRows = std::min(kSumsInTile / kVectors, PointProduct::kRowUnit);
  for (; column + kVectors * kFullLanes <= product.columns; column += kVectors * kFullLanes) {
    for (u64 row = 0; row < product.rows; row += kRows) {
      wanted.fetch(ceil_div(product.depth, 2));
      multiply_tile<kRows, kVectors>(product, row, column);
    }
  }
  if constexpr (kVectors > 1) {
    if (column < product.columns) multiply<kVectors / 2>(product, wanted, column);
  }
}

}  // namespace weft::cpu::HWY_NAMESPACE::winograd
HWY_AFTER_NAMESPACE();

#endif
