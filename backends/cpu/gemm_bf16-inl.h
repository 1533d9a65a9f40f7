// Products of bfloat16 factors with FP32 sums. Two steps of the inner dimension are rounded into
// each 32-bit lane, which the FP32 product's packing and tiles then move as if it were a float.
// Highway includes this once for each instruction set.
#if defined(WEFT_GEMM_BF16_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_GEMM_BF16_INL_H
#undef WEFT_GEMM_BF16_INL_H
#else
#define WEFT_GEMM_BF16_INL_H
#endif

#include "weft/backends/cpu/gemm_block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

#if HWY_TARGET == HWY_AVX3

// In assembly, since Highway has no target with AVX-512 BF16.
struct Bf16Pairs {
  static HWY_INLINE WideVector of(WideVector low, WideVector high) {
    HWY_ALIGN static constexpr std::uint16_t kInterleaved[32] = {
        0, 16, 1, 17, 2,  18, 3,  19, 4,  20, 5,  21, 6,  22, 7,  23,
        8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31};
    __m512i halves;
    asm("vcvtne2ps2bf16 %1, %2, %0" : "=v"(halves) : "v"(low.raw), "v"(high.raw));
    return {_mm512_castsi512_ps(_mm512_permutexvar_epi16(_mm512_load_si512(kInterleaved), halves))};
  }

  static HWY_INLINE WideVector multiply_add(WideVector a, WideVector b, WideVector sum) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }
};

#else

struct Bf16Pairs {
  using Words = hn::RebindToUnsigned<Wide>;

  static HWY_INLINE WideVector of(WideVector low, WideVector high) {
    return hn::Or(hn::BitCast(Wide(), hn::ShiftRight<16>(bits(rounded(low)))), rounded(high));
  }

  static HWY_INLINE WideVector multiply_add(WideVector a, WideVector b, WideVector sum) {
    return hn::MulAdd(lower(a), lower(b), hn::MulAdd(upper(bits(a)), upper(bits(b)), sum));
  }

 private:
  static HWY_INLINE hn::Vec<Words> bits(WideVector x) { return hn::BitCast(Words(), x); }
  static HWY_INLINE WideVector lower(WideVector x) { return upper(hn::ShiftLeft<16>(bits(x))); }
  static HWY_INLINE WideVector upper(hn::Vec<Words> x) {
    return hn::BitCast(Wide(), hn::And(x, hn::Set(Words(), 0xFFFF0000)));
  }
  /// To the nearest, and ties to even.
  static HWY_INLINE WideVector rounded(WideVector x) {
    const auto odd = hn::And(hn::ShiftRight<16>(bits(x)), hn::Set(Words(), 1));
    return upper(bits(x) + hn::Set(Words(), 0x7FFF) + odd);
  }
};

#endif

/// Pairs `count` values with the first `high_count` of others, and the rest with zeros. It writes
/// whole vectors.
HWY_INLINE void pair_up(const float* low, const float* high, u64 count, u64 high_count,
                        float* pairs) {
  const Wide d;
  u64 i = 0;
  for (; i + kLanes <= high_count; i += kLanes)
    hn::StoreU(Bf16Pairs::of(hn::LoadU(d, low + i), hn::LoadU(d, high + i)), d, pairs + i);
  for (; i < count; i += kLanes) {
    const auto others = i < high_count ? load_first(high + i, high_count - i) : hn::Zero(d);
    hn::StoreU(Bf16Pairs::of(load_first(low + i, count - i), others), d, pairs + i);
  }
}

/// Pairs column k of a rows×depth matrix with column k + ⌈depth / 2⌉, and keeps its orientation.
HWY_NOINLINE inline HostMatrix paired(const HostMatrix& m, u64 rows, u64 depth, u64 pitch,
                                      float* pairs) {
  const u64 half = ceil_div(depth, 2);
  if (m.column_stride == 1) {
    for (u64 row = 0; row < rows; ++row)
      pair_up(m.at(row, 0).data, m.at(row, half).data, half, depth - half, pairs + row * pitch);
    return {pairs, pitch, 1};
  }
  for (u64 k = 0; k < half; ++k) {
    const bool has_partner = half + k < depth;
    pair_up(m.at(0, k).data, m.at(0, has_partner ? half + k : k).data, rows, has_partner ? rows : 0,
            pairs + k * pitch);
  }
  return {pairs, 1, pitch};
}

/// A block whose panels fit the cache.
inline void multiply_bf16(const Block& block) {
  // Whole tiles and whole vectors.
  constexpr u64 kGroupRows = 48;
  const u64 half = ceil_div(block.depth, 2);
  const u64 pitch = round_up(half, kLanes);
  thread_local Scratch panel_memory;
  thread_local Scratch pair_memory;
  float* const panels = panel_memory.floats(half * round_up(block.columns, kPanelWidth));
  float* const pairs = pair_memory.floats(pitch * std::max(kGroupRows, kPanelWidth));

  for (u64 j = 0; j < block.columns; j += kPanelWidth) {
    const HostMatrix b = block.b.at(0, j).transposed();
    const u64 columns = std::min(kPanelWidth, block.columns - j);
    if (b.column_stride == 1) {
      pack_panel(paired(b, columns, block.depth, pitch, pairs).transposed(), half, columns,
                 panels + j * half);
    } else {
      paired(b, columns, block.depth, kPanelWidth, panels + j * half);
    }
  }
  for (u64 first = 0; first < block.rows; first += kGroupRows) {
    const u64 rows = std::min(kGroupRows, block.rows - first);
    const HostMatrix a = paired(block.a.at(first, 0), rows, block.depth,
                                block.a.column_stride == 1 ? pitch : kGroupRows, pairs);
    for (u64 j = 0; j < block.columns; j += kPanelWidth) {
      for (u64 row = 0; row < rows; row += kTileRows) {
        const Tile tile{a.at(row, 0), panels + j * half, kPanelWidth, half,
                        std::min(kPanelWidth, block.columns - j)};
        any_outer_tile<Bf16Pairs>(rows - row, tile, block.out.at(first + row, j));
      }
    }
  }
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
