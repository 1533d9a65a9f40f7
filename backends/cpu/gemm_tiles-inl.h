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
// A tile's sums and its operands must fit the registers: 16, or 32 on these.
constexpr bool kManyRegisters = HWY_ARCH_ARM_A64 || HWY_TARGET == HWY_AVX3;
constexpr u64 kTileVectors = kManyRegisters ? 4 : 2;
constexpr u64 kPanelWidth = kTileVectors * kLanes;
constexpr u64 kDotRows = kManyRegisters ? 6 : 3;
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
  float* packed = nullptr;  ///< Where a packing tile leaves its copy.
  /// Memory that a later tile needs, which this one asks for a step at a time.
  const float* ahead = a.data;
  u64 ahead_step = 0;
};

/// What a tile copies as it reads it. The stores hide behind the arithmetic.
enum class Packs { nothing, strip, panel };

/// What a lane of a factor holds. gemm_bf16-inl.h has another kind.
struct Floats {
  static HWY_INLINE WideVector multiply_add(WideVector a, WideVector b, WideVector sum) {
    return hn::MulAdd(a, b, sum);
  }
};

template <u64 kRows, u64 kVectors, Packs kPacks = Packs::nothing, class Lanes = Floats>
HWY_NOINLINE void outer_tile(const Tile& tile, const Output& out) {
  const Wide d;
  WideVector sums[kRows][kVectors];
  WEFT_UNROLL for (u64 r = 0; r < kRows; ++r) {
    WEFT_UNROLL for (u64 v = 0; v < kVectors; ++v) sums[r][v] = hn::Zero(d);
    WEFT_UNROLL for (u64 j = 0; j < kVectors * kLanes; j += kFloatsInLine) {
      prefetch_to_write(out.c + r * out.stride + j);
      if (out.mask) __builtin_prefetch(out.mask + r * out.mask_stride + j);
    }
  }
  const float* a = tile.a.data;
  const float* b = tile.b;
  float* packed = tile.packed;
  const u64 a_row = tile.a.row_stride;
  const u64 a_step = tile.a.column_stride;
  const u64 b_step = tile.b_stride;
  const float* ahead = tile.ahead;
  const u64 ahead_step = tile.ahead_step;
  _Pragma("GCC unroll 2") for (u64 k = tile.depth; k > 0; --k) {
    WideVector row[kVectors];
    WEFT_UNROLL for (u64 v = 0; v < kVectors; ++v) row[v] = hn::LoadU(d, b + v * kLanes);
    WEFT_UNROLL for (u64 r = 0; r < kRows; ++r) {
      const auto factor = hn::Set(d, a[r * a_row]);
      WEFT_UNROLL for (u64 v = 0; v < kVectors; ++v) {
        sums[r][v] = Lanes::multiply_add(factor, row[v], sums[r][v]);
      }
    }
    if constexpr (kPacks == Packs::panel) {
      WEFT_UNROLL for (u64 v = 0; v < kVectors; ++v) hn::Store(row[v], d, packed + v * kLanes);
      packed += kPanelWidth;
      // The next panel's piece of this row: the hardware does not follow so long a stride.
      WEFT_UNROLL for (u64 j = 0; j < kPanelWidth; j += kFloatsInLine) {
        __builtin_prefetch(b + std::max(kPanelWidth, kFloatsInLine) + j, 0, 2);
      }
    } else if constexpr (kRows == kTileRows) {
      __builtin_prefetch(ahead, 0, 2);
      ahead += ahead_step;
    }
    if constexpr (kPacks == Packs::strip) {
      std::memcpy(packed, a, kRows * sizeof(float));
      packed += kRows;
    }
    a += a_step;
    b += b_step;
  }
  if (tile.columns == kVectors * kLanes) return finish(d, sums, out);
  HWY_ALIGN float edge[kRows * kVectors * kLanes];
  finish(d, sums, {.c = edge, .stride = kVectors * kLanes});
  finish_from(edge, kVectors * kLanes, kRows, tile.columns, out);
}

/// Runs the tile that fits `rows` and the tile's columns.
template <class Lanes = Floats, u64 kRows = kTileRows>
HWY_INLINE void any_outer_tile(u64 rows, const Tile& tile, const Output& out) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return any_outer_tile<Lanes, kRows - 1>(rows, tile, out);
  }
  if constexpr (kRows == kTileRows && kTileVectors == 4) {
    if (tile.columns <= kLanes) return outer_tile<kRows, 1, Packs::nothing, Lanes>(tile, out);
    if (ceil_div(tile.columns, kLanes) == 3)
      return outer_tile<kRows, 3, Packs::nothing, Lanes>(tile, out);
  }
  if (tile.columns <= kPanelWidth / 2)
    return outer_tile<kRows, kTileVectors / 2, Packs::nothing, Lanes>(tile, out);
  outer_tile<kRows, kTileVectors, Packs::nothing, Lanes>(tile, out);
}

#if HWY_TARGET != HWY_SCALAR

/// Transposes each 4×4 block that the four vectors make.
HWY_INLINE void transpose_quads(WideVector (&rows)[4]) {
  const Wide d;
  const hn::Repartition<u64, Wide> pairs;
  const auto low01 = hn::BitCast(pairs, hn::InterleaveLower(d, rows[0], rows[1]));
  const auto low23 = hn::BitCast(pairs, hn::InterleaveLower(d, rows[2], rows[3]));
  const auto high01 = hn::BitCast(pairs, hn::InterleaveUpper(d, rows[0], rows[1]));
  const auto high23 = hn::BitCast(pairs, hn::InterleaveUpper(d, rows[2], rows[3]));
  rows[0] = hn::BitCast(d, hn::InterleaveLower(pairs, low01, low23));
  rows[1] = hn::BitCast(d, hn::InterleaveUpper(pairs, low01, low23));
  rows[2] = hn::BitCast(d, hn::InterleaveLower(pairs, high01, high23));
  rows[3] = hn::BitCast(d, hn::InterleaveUpper(pairs, high01, high23));
}

/// A vector of quads that lie `stride` apart.
template <class D>
HWY_INLINE hn::Vec<D> load_quads(D d, const float* first, u64 stride) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    return hn::LoadU(d, first);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_quads(half, first + hn::MaxLanes(half) / 4 * stride, stride),
                       load_quads(half, first, stride));
  }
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

/// The sum of each of four vectors' lanes. Transposing at full width first takes the fewest steps.
HWY_INLINE hn::Vec<Quad> lane_sums(const WideVector (&sums)[4]) {
  const Wide d;
  const hn::Repartition<u64, Wide> pairs;
  const auto merge = [&](u64 i) HWY_ATTR __attribute__((always_inline)) {
    return hn::BitCast(pairs, hn::InterleaveLower(d, sums[i], sums[i + 1]) +
                                  hn::InterleaveUpper(d, sums[i], sums[i + 1]));
  };
  const auto low = merge(0);
  const auto high = merge(2);
  return fold_to_quad(d, hn::BitCast(d, hn::InterleaveLower(pairs, low, high)) +
                             hn::BitCast(d, hn::InterleaveUpper(pairs, low, high)));
}

/// Rows of a against columns of b that are contiguous too, so nothing is packed or padded. An edge
/// tile repeats its last row or column. The depth is at least one vector.
template <u64 kRows>
HWY_INLINE void dot_tile(const HostMatrix& a, const HostMatrix& b, u64 rows, u64 columns, u64 depth,
                         const Output& out) {
  const Wide d;
  const float* left[kRows];
  const float* right[kDotColumns];
  WideVector sums[kRows][kDotColumns];
  WEFT_UNROLL for (u64 r = 0; r < kRows; ++r) {
    left[r] = a.data + std::min(r, rows - 1) * a.row_stride;
    WEFT_UNROLL for (u64 j = 0; j < kDotColumns; ++j) sums[r][j] = hn::Zero(d);
  }
  WEFT_UNROLL for (u64 j = 0; j < kDotColumns; ++j) {
    right[j] = b.data + std::min(j, columns - 1) * b.column_stride;
  }
  const auto step = [&](u64 k, const auto& trim) HWY_ATTR __attribute__((always_inline)) {
    WideVector row[kRows];
    WEFT_UNROLL for (u64 r = 0; r < kRows; ++r) row[r] = hn::LoadU(d, left[r] + k);
    WEFT_UNROLL for (u64 j = 0; j < kDotColumns; ++j) {
      auto column = trim(hn::LoadU(d, right[j] + k));
#if HWY_ARCH_X86 && HWY_TARGET != HWY_EMU128
      // Or the compiler loads it again for each row, and the loads become the limit.
      asm("" : "+v"(column.raw));
#endif
      WEFT_UNROLL for (u64 r = 0; r < kRows; ++r) {
        sums[r][j] = hn::MulAdd(row[r], column, sums[r][j]);
      }
    }
  };
  u64 k = 0;
  for (; k + kLanes <= depth; k += kLanes) step(k, [](auto whole) HWY_ATTR { return whole; });
  if (k < depth) {
    // The last vector overlaps the one before it.
    const auto repeated = hn::FirstN(d, k + kLanes - depth);
    step(depth - kLanes, [&](auto last) HWY_ATTR { return hn::IfThenZeroElse(repeated, last); });
  }
  hn::Vec<Quad> totals[kRows][1];
  WEFT_UNROLL for (u64 r = 0; r < kRows; ++r) totals[r][0] = lane_sums(sums[r]);
  if (rows == kRows && columns == kDotColumns) return finish(Quad(), totals, out);
  HWY_ALIGN float edge[kRows * kDotColumns];
  finish(Quad(), totals, {.c = edge, .stride = kDotColumns});
  finish_from(edge, kDotColumns, rows, columns, out);
}

#endif

/// Copies depth×columns of b into a panel. The sums of its unused columns are thrown away.
HWY_NOINLINE inline void pack_panel(const HostMatrix& b, u64 depth, u64 columns, float* panel,
                                    u64 pitch = kPanelWidth) {
  if (b.column_stride == 1 && columns >= kLanes) {
    for (u64 k = 0; k < depth; ++k) {
      const float* const row = b.at(k, 0).data;
      const auto copy = [&](u64 j) HWY_ATTR {
        hn::StoreU(hn::LoadU(Wide(), row + j), Wide(), panel + k * pitch + j);
      };
      for (u64 j = 0; j + kLanes < columns; j += kLanes) copy(j);
      copy(columns - kLanes);
    }
    return;
  }
  u64 done_depth = 0;
  u64 done_columns = 0;
#if HWY_TARGET != HWY_SCALAR
  if (b.row_stride == 1) {
    done_depth = depth / 4 * 4;
    done_columns = columns / kLanes * kLanes;
    for (u64 j = 0; j < done_columns; j += kLanes) {
      const float* const source = b.at(0, j).data;
      const u64 stride = b.column_stride;
      for (u64 k = 0; k < done_depth; k += 4) {
        WideVector rows[4];
        WEFT_UNROLL for (u64 i = 0; i < 4; ++i) {
          rows[i] = load_quads(Wide(), source + i * stride + k, 4 * stride);
        }
        transpose_quads(rows);
        WEFT_UNROLL for (u64 i = 0; i < 4; ++i) {
          hn::StoreU(rows[i], Wide(), panel + (k + i) * pitch + j);
        }
      }
    }
  }
#endif
  for (u64 k = done_columns == columns ? done_depth : 0; k < depth; ++k) {
    for (u64 j = k < done_depth ? done_columns : 0; j < columns; ++j) {
      panel[k * pitch + j] = *b.at(k, j).data;
    }
  }
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
