// The register tiles of the CPU's matrix product, and the packing that feeds them.
// Highway includes this once for each instruction set.
#if defined(WEFT_GEMM_TILES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_GEMM_TILES_INL_H
#undef WEFT_GEMM_TILES_INL_H
#else
#define WEFT_GEMM_TILES_INL_H
#endif

#include "weft/runtime/simd.h"

#include <hwy/highway.h>

#include <algorithm>
#include <cstring>

#include "weft/runtime/host.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Wide = hn::ScalableTag<float>;
using WideVector = hn::Vec<Wide>;
using Quad = hn::CappedTag<float, 4>;
using Single = hn::CappedTag<float, 1>;

constexpr u64 kLanes = hn::MaxLanes(Wide());
constexpr u64 kTileRows = 6;
// A tile's sums, one row of b and one element of a must fit the registers: 16, or 32 on these.
constexpr u64 kTileVectors = HWY_ARCH_ARM_A64 || HWY_TARGET == HWY_AVX3 ? 4 : 2;
constexpr u64 kPanelWidth = kTileVectors * kLanes;
constexpr u64 kDotRows = 3;
constexpr u64 kDotColumns = 4;

/// Where sums go and what is done to them, from some element of c on.
struct Output {
  float* c;
  u64 stride;
  bool accumulate;
  const float* bias;
  bool relu;
  const float* mask;
  u64 mask_stride;

  Output at(u64 row, u64 column) const {
    Output moved = *this;
    moved.c += row * stride + column;
    if (bias) moved.bias += column;
    if (mask) moved.mask += row * mask_stride + column;
    return moved;
  }

  /// For one block of the inner dimension: only the last one finishes.
  Output for_block(bool first, bool last) const {
    if (last) return {c, stride, accumulate || !first, bias, relu, mask, mask_stride};
    return {c, stride, accumulate || !first, nullptr, false, nullptr, 0};
  }
};

template <u64 kRows, u64 kVectors, class D>
HWY_INLINE void finish(D d, hn::Vec<D> (&sums)[kRows][kVectors], const Output& out) {
  const u64 lanes = hn::Lanes(d);
  const auto each = [&](const auto& change) HWY_ATTR __attribute__((always_inline)) {
    WEFT_UNROLL for (u64 r = 0; r < kRows; ++r) {
      WEFT_UNROLL for (u64 v = 0; v < kVectors; ++v) change(sums[r][v], r, v * lanes);
    }
  };
  float* const c = out.c;
  const u64 stride = out.stride;
  if (out.accumulate) {
    each([&](auto& sum, u64 r, u64 j) HWY_ATTR { sum += hn::LoadU(d, c + r * stride + j); });
  }
  if (out.bias) each([&](auto& sum, u64, u64 j) HWY_ATTR { sum += hn::LoadU(d, out.bias + j); });
  // In this order a NaN stays one, so that divergence shows in the loss.
  if (out.relu) each([&](auto& sum, u64, u64) HWY_ATTR { sum = hn::Max(hn::Zero(d), sum); });
  if (out.mask) {
    each([&](auto& sum, u64 r, u64 j) HWY_ATTR {
      const auto gate = hn::LoadU(d, out.mask + r * out.mask_stride + j);
      sum = hn::IfThenElseZero(hn::Gt(gate, hn::Zero(d)), sum);
    });
  }
  each([&](auto& sum, u64 r, u64 j) HWY_ATTR { hn::StoreU(sum, d, c + r * stride + j); });
}

/// Finishes sums that lie in memory, for any number of columns.
HWY_NOINLINE inline void finish_from(const float* sums, u64 stride, u64 rows, u64 columns,
                                     const Output& out) {
  for (u64 r = 0; r < rows; ++r) {
    u64 j = 0;
    const auto run = [&](auto d) HWY_ATTR {
      for (; j + hn::Lanes(d) <= columns; j += hn::Lanes(d)) {
        hn::Vec<decltype(d)> sum[1][1] = {{hn::LoadU(d, sums + r * stride + j)}};
        finish(d, sum, out.at(r, j));
      }
    };
    run(Wide());
    run(Quad());
    run(Single());
  }
}

/// A strip of a against a panel of b.
struct Tile {
  HostMatrix a;
  const float* b;
  u64 b_stride;
  u64 depth;
  u64 columns;
  float* packed;  ///< Where a packing tile leaves its copy of the panel.
};

/// With kPack it also copies the panel as it reads it; the stores hide behind the arithmetic.
template <u64 kRows, u64 kVectors, bool kPack>
HWY_NOINLINE void outer_tile(const Tile& tile, const Output& out) {
  const Wide d;
  WideVector sums[kRows][kVectors];
  WEFT_UNROLL for (u64 r = 0; r < kRows; ++r) {
    WEFT_UNROLL for (u64 v = 0; v < kVectors; ++v) sums[r][v] = hn::Zero(d);
    WEFT_UNROLL for (u64 j = 0; j < kVectors * kLanes; j += kFloatsInLine) {
      __builtin_prefetch(out.c + r * out.stride + j);
      if (out.mask) __builtin_prefetch(out.mask + r * out.mask_stride + j);
    }
  }
  const float* a = tile.a.data;
  const float* b = tile.b;
  float* packed = tile.packed;
  const u64 a_row = tile.a.row_stride;
  const u64 a_step = tile.a.column_stride;
  const u64 b_step = tile.b_stride;
  _Pragma("GCC unroll 2") for (u64 k = tile.depth; k > 0; --k) {
    WideVector row[kVectors];
    WEFT_UNROLL for (u64 v = 0; v < kVectors; ++v) {
      row[v] = hn::LoadU(d, b + v * kLanes);
      if constexpr (kPack) hn::Store(row[v], d, packed + v * kLanes);
    }
    WEFT_UNROLL for (u64 r = 0; r < kRows; ++r) {
      const auto factor = hn::Set(d, a[r * a_row]);
      WEFT_UNROLL for (u64 v = 0; v < kVectors; ++v) {
        sums[r][v] = hn::MulAdd(factor, row[v], sums[r][v]);
      }
    }
    a += a_step;
    b += b_step;
    if constexpr (kPack) {
      packed += kPanelWidth;
      // The next panel's piece of this row: the hardware does not follow so long a stride.
      __builtin_prefetch(b - b_step + std::max(kPanelWidth, kFloatsInLine));
    }
  }
  if (tile.columns == kVectors * kLanes) return finish(d, sums, out);
  HWY_ALIGN float edge[kRows * kVectors * kLanes];
  finish(d, sums, {.c = edge, .stride = kVectors * kLanes});
  finish_from(edge, kVectors * kLanes, kRows, tile.columns, out);
}

/// Runs the tile that fits `rows` and the tile's columns.
template <u64 kRows = kTileRows>
HWY_INLINE void any_outer_tile(u64 rows, const Tile& tile, const Output& out) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return any_outer_tile<kRows - 1>(rows, tile, out);
  }
  if (tile.columns <= kPanelWidth / 2) return outer_tile<kRows, kTileVectors / 2, false>(tile, out);
  outer_tile<kRows, kTileVectors, false>(tile, out);
}

#if HWY_TARGET != HWY_SCALAR

HWY_INLINE void transpose(hn::Vec<Quad> (&rows)[4]) {
  const Quad d;
  const auto low01 = hn::InterleaveLower(d, rows[0], rows[1]);
  const auto low23 = hn::InterleaveLower(d, rows[2], rows[3]);
  const auto high01 = hn::InterleaveUpper(d, rows[0], rows[1]);
  const auto high23 = hn::InterleaveUpper(d, rows[2], rows[3]);
  rows[0] = hn::ConcatLowerLower(d, low23, low01);
  rows[1] = hn::ConcatUpperUpper(d, low23, low01);
  rows[2] = hn::ConcatLowerLower(d, high23, high01);
  rows[3] = hn::ConcatUpperUpper(d, high23, high01);
}

template <class D>
HWY_INLINE hn::Vec<Quad> fold_to_quad(D, hn::Vec<D> vector) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    return vector;
  } else {
    const hn::Half<D> half;
    return fold_to_quad(half, hn::LowerHalf(half, vector) + hn::UpperHalf(half, vector));
  }
}

/// Rows of a against columns of b that are contiguous too, so nothing is packed or padded. An edge
/// tile repeats its last row or column.
HWY_INLINE void dot_tile(const HostMatrix& a, const HostMatrix& b, u64 rows, u64 columns, u64 depth,
                         const Output& out) {
  const Wide d;
  const float* left[kDotRows];
  const float* right[kDotColumns];
  WideVector sums[kDotRows][kDotColumns];
  WEFT_UNROLL for (u64 r = 0; r < kDotRows; ++r) {
    left[r] = a.data + std::min(r, rows - 1) * a.row_stride;
    WEFT_UNROLL for (u64 j = 0; j < kDotColumns; ++j) sums[r][j] = hn::Zero(d);
  }
  WEFT_UNROLL for (u64 j = 0; j < kDotColumns; ++j) {
    right[j] = b.data + std::min(j, columns - 1) * b.column_stride;
  }
  u64 k = 0;
  for (; k + kLanes <= depth; k += kLanes) {
    WideVector row[kDotRows];
    WEFT_UNROLL for (u64 r = 0; r < kDotRows; ++r) row[r] = hn::LoadU(d, left[r] + k);
    WEFT_UNROLL for (u64 j = 0; j < kDotColumns; ++j) {
      auto column = hn::LoadU(d, right[j] + k);
#if HWY_ARCH_X86 && HWY_TARGET != HWY_EMU128
      // Or the compiler loads it again for each row, and the loads become the limit.
      asm("" : "+v"(column.raw));
#endif
      WEFT_UNROLL for (u64 r = 0; r < kDotRows; ++r) {
        sums[r][j] = hn::MulAdd(row[r], column, sums[r][j]);
      }
    }
  }
  hn::Vec<Quad> totals[kDotRows][1];
  WEFT_UNROLL for (u64 r = 0; r < kDotRows; ++r) {
    hn::Vec<Quad> quads[4];
    WEFT_UNROLL for (u64 j = 0; j < 4; ++j) quads[j] = fold_to_quad(d, sums[r][j]);
    transpose(quads);
    totals[r][0] = (quads[0] + quads[1]) + (quads[2] + quads[3]);
  }
  for (; k < depth; ++k) {
    const float column[4] = {right[0][k], right[1][k], right[2][k], right[3][k]};
    WEFT_UNROLL for (u64 r = 0; r < kDotRows; ++r) {
      totals[r][0] =
          hn::MulAdd(hn::Set(Quad(), left[r][k]), hn::LoadU(Quad(), column), totals[r][0]);
    }
  }
  if (rows == kDotRows && columns == kDotColumns) return finish(Quad(), totals, out);
  HWY_ALIGN float edge[kDotRows * kDotColumns];
  finish(Quad(), totals, {.c = edge, .stride = kDotColumns});
  finish_from(edge, kDotColumns, rows, columns, out);
}

#endif

/// Copies depth×columns of b into a panel, padded with zeros.
HWY_NOINLINE inline void pack_panel(const HostMatrix& b, u64 depth, u64 columns, float* panel) {
  if (columns < kPanelWidth) std::fill_n(panel, depth * kPanelWidth, 0.0F);
  u64 done_depth = 0;
  u64 done_columns = 0;
#if HWY_TARGET != HWY_SCALAR
  if (b.row_stride == 1) {
    done_depth = depth / 4 * 4;
    done_columns = columns / 4 * 4;
    for (u64 j = 0; j < done_columns; j += 4) {
      const float* const source = b.at(0, j).data;
      const u64 stride = b.column_stride;
      for (u64 k = 0; k < done_depth; k += 4) {
        hn::Vec<Quad> quads[4];
        WEFT_UNROLL for (u64 i = 0; i < 4; ++i) quads[i] =
            hn::LoadU(Quad(), source + i * stride + k);
        transpose(quads);
        WEFT_UNROLL for (u64 i = 0; i < 4; ++i) {
          hn::Store(quads[i], Quad(), panel + (k + i) * kPanelWidth + j);
        }
      }
    }
  }
#endif
  for (u64 k = done_columns == columns ? done_depth : 0; k < depth; ++k) {
    for (u64 j = k < done_depth ? done_columns : 0; j < columns; ++j) {
      panel[k * kPanelWidth + j] = *b.at(k, j).data;
    }
  }
}

/// The distance between packed strips. The extra line keeps them in different cache sets.
constexpr u64 strip_pitch(u64 depth) {
  return round_up(depth * kTileRows, 2 * kFloatsInLine) + kFloatsInLine;
}

/// Copies rows×depth of a transposed a into strips of kTileRows, reading it in memory order.
HWY_NOINLINE inline void pack_strips(const HostMatrix& a, u64 rows, u64 depth, float* strips) {
  constexpr u64 kRowsAhead = 6;
  const u64 pitch = strip_pitch(depth);
  const u64 whole = rows / kTileRows * kTileRows;
  for (u64 k = 0; k < depth; ++k) {
    const float* source = a.data + k * a.column_stride;
    prefetch(source + kRowsAhead * a.column_stride, rows);
    float* target = strips + k * kTileRows;
    for (u64 r = 0; r < whole; r += kTileRows, target += pitch) {
      std::memcpy(target, source + r, kTileRows * sizeof(float));
    }
    WEFT_UNROLL for (u64 r = 0; r < kTileRows - 1; ++r) {
      if (whole + r < rows) target[r] = source[whole + r];
    }
  }
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
