// The unit of work of the CPU's matrix product.
// Highway includes this once for each instruction set.
#if defined(WEFT_GEMM_BLOCK_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_GEMM_BLOCK_INL_H
#undef WEFT_GEMM_BLOCK_INL_H
#else
#define WEFT_GEMM_BLOCK_INL_H
#endif

#include "weft/backends/cpu/gemm_tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

constexpr u64 kMostDepth = 512;
// A weight gradient, whose a is transposed, is deep and small. Thinner layers let more threads in.
constexpr u64 kMostTransposedDepth = 256;

/// `size` cut into equal blocks of at most about `most`, each a multiple of `unit`.
inline u64 even_block(u64 size, u64 most, u64 unit) {
  return round_up(ceil_div(size, ceil_div(size, most)), unit);
}

/// A vector of the first `count` values, or fewer, and then zeros. It reads no further.
HWY_INLINE WideVector load_first(const float* values, u64 count) {
  const Wide d;
  if (count >= kLanes) return hn::LoadU(d, values);
#if HWY_MEM_OPS_MIGHT_FAULT
  HWY_ALIGN float lanes[kLanes] = {};
  std::copy_n(values, count, lanes);
  return hn::Load(d, lanes);
#else
  return hn::MaskedLoad(hn::FirstN(d, count), d, values);
#endif
}

/// How a product is computed. It is chosen once for all of its blocks.
enum class Form { dense, sparse_a, sparse_b, bf16 };

/// A rectangle of c, and the part of a and b that it needs.
struct Block {
  HostMatrix a;
  HostMatrix b;
  u64 rows;
  u64 columns;
  u64 depth;
  Output out;
  Form form = Form::dense;
  /// The columns from this one on are computed as dot products, and those before it by panels.
  u64 first_dot = columns;

  Block part(u64 row, u64 most_rows, u64 column, u64 most_columns) const {
    return {a.at(row, 0),
            b.at(0, column),
            std::min(most_rows, rows - row),
            std::min(most_columns, columns - column),
            depth,
            out.at(row, column),
            form,
            std::min(most_columns, first_dot - std::min(first_dot, column))};
  }

  u64 layer_depth() const {
    return even_block(depth, a.row_stride == 1 ? kMostTransposedDepth : kMostDepth, 1);
  }

  Block layer(u64 k, u64 most_depth) const {
    const u64 count = std::min(most_depth, depth - k);
    return {a.at(0, k), b.at(k, 0), rows, columns, count, out.for_block(k == 0, k + count == depth),
            form};
  }
};

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
