// Products in which most of one factor is zero, as ReLU leaves activations and their gradients.
// Each value that is not zero adds its multiple of a row of the other factor, which waits in L1.
// The terms keep the order that a dense tile gives them.
// Highway includes this once for each instruction set.
#if defined(WEFT_GEMM_SPARSE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_GEMM_SPARSE_INL_H
#undef WEFT_GEMM_SPARSE_INL_H
#else
#define WEFT_GEMM_SPARSE_INL_H
#endif

#include <bit>
#include <tuple>

#include "weft/backends/cpu/gemm_block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

/// A row's sums are this many vectors at most, and half as many at least, or FMAs wait on each
/// other.
constexpr u64 kSparseVectors = 8;
/// The depth of one pass: a bit for each value fills a word, and the panel at most 32 KiB.
constexpr u64 kPassDepth = 64;
/// Rows that share one packing of the dense factor.
constexpr u64 kSparseRows = 256;

inline u64 sparse_panel_width(u64 columns) {
  return std::max(even_block(columns, kSparseVectors * kLanes, 2 * kLanes),
                  kSparseVectors / 2 * kLanes);
}

/// A bit for each of up to 64 values. A NaN is not zero.
HWY_INLINE u64 nonzero_bits(const float* values, u64 count) {
  const Wide d;
  u64 zeros = 0;
  const auto look_at = [&](WideVector some, u64 first) HWY_ATTR __attribute__((always_inline)) {
    std::uint8_t bytes[8] = {};
    hn::StoreMaskBits(d, hn::Eq(some, hn::Zero(d)), bytes);
    zeros |= (bytes[0] | u64{bytes[1]} << 8) << first;
  };
  if (count == kPassDepth) {
    WEFT_UNROLL for (u64 i = 0; i < kPassDepth; i += kLanes) look_at(hn::LoadU(d, values + i), i);
    return ~zeros;
  }
  for (u64 i = 0; i < count; i += kLanes) look_at(load_first(values + i, count - i), i);
  return ~zeros & (~u64{0} >> (64 - count));
}

/// The same for each of up to kLanes rows of a transposed matrix, which it copies side by side,
/// since a column of the original would fill a few sets of the cache.
HWY_INLINE void gather_columns(const HostMatrix& a, u64 rows, u64 depth, float* copy, u64* bits) {
  const Wide d;
  const hn::RebindToUnsigned<Wide> words;
  HWY_ALIGN u32 halves[2][kLanes];
  for (u64 half = 0; half < 2; ++half) {
    auto found = hn::Zero(words);
    for (u64 k = std::min(depth, 32 * half + 32); k-- > 32 * half;) {
      const auto values = load_first(a.at(0, k).data, rows);
      __builtin_prefetch(a.at(2 * kFloatsInLine, k).data, 0, 2);
      hn::Store(values, d, copy + k * kLanes);
      const auto is_zero = hn::RebindMask(words, hn::Eq(values, hn::Zero(d)));
      found = found + found + hn::IfThenZeroElse(is_zero, hn::Set(words, 1));
    }
    hn::Store(found, words, halves[half]);
  }
  for (u64 row = 0; row < kLanes; ++row) bits[row] = halves[0][row] | u64{halves[1][row]} << 32;
}

/// Some rows of the sparse factor against a resident panel. Their sums go on from `partial`, unless
/// this is their first pass, and go back there, unless there is an output to finish them in.
struct SparsePass {
  HostMatrix a;
  u64 rows;
  u64 depth;
  const float* panel;
  float* partial;
  bool first;
  const Output* out;
};

template <u64 kVectors>
HWY_NOINLINE void sparse_pass(const SparsePass pass) {
  constexpr u64 kWidth = kVectors * kLanes;
  const Wide d;
  const auto add_row = [&](u64 row, const float* values, u64 step, u64 bits) HWY_ATTR
      __attribute__((always_inline)) {
    float* const partial = pass.partial + row * kWidth;
    WideVector sums[1][kVectors];
    WEFT_UNROLL for (u64 v = 0; v < kVectors; ++v) sums[0][v] =
        pass.first ? hn::Zero(d) : hn::Load(d, partial + v * kLanes);
    if (pass.out != nullptr) {
      const Output ahead = pass.out->at(row + 2, 0);
      WEFT_UNROLL for (u64 j = 0; j < kWidth; j += kFloatsInLine) {
        prefetch_to_write(ahead.c + j);
        if (ahead.mask) __builtin_prefetch(ahead.mask + j);
      }
    }
    for (; bits != 0; bits &= bits - 1) {
      const u64 k = __builtin_ctzll(bits);
      const auto factor = hn::Set(d, values[k * step]);
      const float* b = pass.panel + k * kWidth;
      // Intel splits an FMA with an indexed address in two.
      asm("" : "+r"(b));
      WEFT_UNROLL for (u64 v = 0; v < kVectors; ++v) sums[0][v] =
          hn::MulAdd(factor, hn::Load(d, b + v * kLanes), sums[0][v]);
    }
    if (pass.out != nullptr) return finish(d, sums, pass.out->at(row, 0));
    WEFT_UNROLL for (u64 v = 0; v < kVectors; ++v) hn::Store(sums[0][v], d, partial + v * kLanes);
  };

  // The bits of several rows come first, so that the end of each row's loop is known early.
  u64 bits[kLanes];
  HWY_ALIGN float copy[kPassDepth * kLanes];
  for (u64 first = 0; first < pass.rows; first += kLanes) {
    const u64 rows = std::min(kLanes, pass.rows - first);
    const HostMatrix a = pass.a.at(first, 0);
    if (a.column_stride != 1) {
      gather_columns(a, rows, pass.depth, copy, bits);
      for (u64 row = 0; row < rows; ++row) add_row(first + row, copy + row, kLanes, bits[row]);
      continue;
    }
    for (u64 row = 0; row < rows; ++row) {
      bits[row] = nonzero_bits(a.at(row, 0).data, pass.depth);
    }
    for (u64 row = 0; row < rows; ++row) {
      WEFT_UNROLL for (u64 k = 0; k < kPassDepth; k += kFloatsInLine)
          __builtin_prefetch(a.at(row + kLanes, k).data, 0, 2);
      add_row(first + row, a.at(row, 0).data, 1, bits[row]);
    }
  }
}

/// Finishes sums that lie in memory as the transpose of their part of c.
inline void finish_transposed(const float* sums, u64 pitch, u64 rows, u64 columns,
                              const Output& out) {
  HWY_ALIGN float turned[kSparseVectors * kLanes * kLanes];
  for (u64 row = 0; row < rows; row += kLanes) {
    const u64 count = std::min(kLanes, rows - row);
    pack_panel({sums + row * pitch, 1, pitch}, columns, count, turned, kLanes);
    finish_from(turned, kLanes, columns, count, out.at(0, row));
  }
}

/// A sparse b is the sparse a of the transposed product.
inline void multiply_sparse(const Block& block) {
  const bool turns = block.form == Form::sparse_b;
  const HostMatrix a = turns ? block.b.transposed() : block.a;
  const HostMatrix b = turns ? block.a.transposed() : block.b;
  const u64 all_rows = turns ? block.columns : block.rows;
  const u64 all_columns = turns ? block.rows : block.columns;
  const u64 width = sparse_panel_width(all_columns);
  const u64 most_rows = even_block(all_rows, kSparseRows, kLanes);
  thread_local Scratch memory;
  float* const panel = memory.floats((kPassDepth + most_rows) * width);
  float* const partial = panel + kPassDepth * width;
  const auto run = width == 8 * kLanes   ? sparse_pass<8>
                   : width == 6 * kLanes ? sparse_pass<6>
                                         : sparse_pass<4>;

  for (u64 row = 0; row < all_rows; row += most_rows) {
    const u64 rows = std::min(most_rows, all_rows - row);
    for (u64 j = 0; j < all_columns; j += width) {
      const u64 columns = std::min(width, all_columns - j);
      const Output out = turns ? block.out.at(j, row) : block.out.at(row, j);
      const bool direct = !turns && columns == width;
      for (u64 k = 0; k < block.depth; k += kPassDepth) {
        const u64 depth = std::min(kPassDepth, block.depth - k);
        pack_panel(b.at(k, j), depth, columns, panel, width);
        run({a.at(row, k), rows, depth, panel, partial, k == 0,
             direct && k + depth == block.depth ? &out : nullptr});
      }
      if (turns) {
        finish_transposed(partial, width, rows, columns, out);
      } else if (!direct) {
        finish_from(partial, width, rows, columns, out);
      }
    }
  }
}

/// The share of a matrix's values that are not zero, in a sample that its shape alone places.
inline double sampled_density(HostMatrix m, u64 rows, u64 columns) {
  constexpr u64 kRuns = 16;
  if (m.column_stride != 1) return sampled_density(m.transposed(), columns, rows);
  const u64 length = std::min<u64>(columns, 32);
  u64 nonzeros = 0;
  for (u64 run = 0; run < kRuns; ++run) {
    const u64 column = (columns - length) * (run * 7 % kRuns) / (kRuns - 1);
    nonzeros += std::popcount(nonzero_bits(m.at(rows * run / kRuns, column).data, length));
  }
  return static_cast<double>(nonzeros) / static_cast<double>(kRuns * length);
}

/// The time for rows × depth sparse values against `columns`, in vector FMAs. The weights were
/// fitted on Zen 4 with AVX-512, and hold there for AVX2.
inline double sparse_cost(double density, u64 rows, u64 columns, u64 depth, bool turns) {
  constexpr double kForVectorOfNonzero = 1.1;
  constexpr double kForNonzero = 1.2;
  constexpr double kForVectorOfAnyValue = 0.15;
  constexpr double kToPackVector = 2;
  constexpr double kToTurnVector = 24;
  const u64 width = sparse_panel_width(columns);
  const double vectors = static_cast<double>(width) / kLanes;
  const double for_value =
      density * (kForVectorOfNonzero * vectors + kForNonzero) + kForVectorOfAnyValue * vectors;
  const double for_panel = static_cast<double>(rows * depth) * for_value +
                           static_cast<double>(depth) * vectors * kToPackVector +
                           (turns ? static_cast<double>(rows) * vectors * kToTurnVector : 0);
  return static_cast<double>(ceil_div(columns, width)) * for_panel;
}

/// Such a product spends longer on looking at its factors, or rounding them, than that could save.
inline bool is_thin(const Block& block) {
  constexpr u64 kThinnest = 16;
  return std::min({block.rows, block.columns, block.depth}) < kThinnest;
}

/// `usual`, unless skipping the zeros of one factor costs less.
inline Form cheapest_form(const Block& block, Form usual) {
  // In vector FMAs, as sparse_cost() is.
  constexpr double kDenseCost = 1.08;
  constexpr double kBf16Cost = 0.6;
  const u64 m = block.rows;
  const u64 n = block.columns;
  const u64 k = block.depth;
  Form form = usual;
  double least =
      (usual == Form::bf16 ? kBf16Cost : kDenseCost) * static_cast<double>(m * n * k) / kLanes;
  const auto consider = [&](Form sparse, const HostMatrix& factor, u64 rows, u64 columns) HWY_ATTR {
    const auto cost = [&](double density) HWY_ATTR {
      return sparse_cost(density, rows, columns, block.layer_depth(), sparse == Form::sparse_b) *
             static_cast<double>(k) / static_cast<double>(block.layer_depth());
    };
    // ReLU leaves a tenth or more, so where that would not pay the factor is not even sampled.
    if (cost(0.1) >= least) return;
    const double found = cost(sampled_density(factor, rows, k));
    if (found < least) std::tie(form, least) = std::pair(sparse, found);
  };
  consider(Form::sparse_a, block.a, m, n);
  consider(Form::sparse_b, block.b.transposed(), n, m);
  return form;
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
