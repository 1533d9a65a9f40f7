// Blocking and threading of the CPU's matrix product.
//
// The bits of a result depend on the tile form and on how the inner dimension is cut into blocks,
// whose sums are added in order. Both are chosen before the work is shared out, so threads can
// share it in any way.
#include "weft/backends/cpu/gemm.h"
#include "weft/runtime/simd.h"
#include "weft/support/machine.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/backends/cpu/gemm_cpu.cpp"
#include <hwy/foreach_target.h>

#include "weft/backends/cpu/gemm_bf16-inl.h"
#include "weft/backends/cpu/gemm_sparse-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {
namespace {

// A transposed a with a stride up to this is dense enough to be read in place.
constexpr u64 kDenseStride = 96;
// Below this many multiplications, waking a thread costs more than it saves.
constexpr u64 kWorkWorthAThread = 96 * 1024;

/// A strip of a stays in L1 while the packed panels of b, which fill half of L2, stream past it.
u64 packed_floats() {
  static const u64 floats = std::clamp<u64>(level2_bytes() / 8, 40 << 10, 128 << 10);
  return floats;
}

/// One strip of a against every panel. The first strip of a block packs them.
void multiply_strip(const Block& strip, float* panels, bool first, bool last) {
  HostMatrix a = strip.a;
  const u64 count = ceil_div(strip.columns, kPanelWidth);
  const bool scattered = a.row_stride == 1 && a.column_stride > kDenseStride;
  const bool packs_a = scattered && !first && strip.rows == kTileRows && count > 1;
  // Where the next strip is one run of memory, each tile asks for its share.
  const u64 next_strip = a.row_stride <= 2 * strip.depth && !last ? kTileRows * a.row_stride : 0;
  const u64 ahead_step = ceil_div(next_strip, count * strip.depth);
  HWY_ALIGN float packed_a[kTileRows * kMostTransposedDepth];

  for (u64 j = 0; j < strip.columns; j += kPanelWidth) {
    float* const panel = panels + j * strip.depth;
    const u64 columns = std::min(kPanelWidth, strip.columns - j);
    Tile tile{a, panel, kPanelWidth, strip.depth, columns, panel};
    if (!scattered) {
      tile.ahead += next_strip + j / kPanelWidth * ahead_step * strip.depth;
      tile.ahead_step = ahead_step;
    } else if (j == 0) {
      tile.ahead += kTileRows + kFloatsInLine;
      tile.ahead_step = a.column_stride;
    }
    const Output out = strip.out.at(0, j);
    if (packs_a && j == 0) {
      tile.packed = packed_a;
      outer_tile<kTileRows, kTileVectors, Packs::strip>(tile, out);
      a = {packed_a, 1, kTileRows};
      continue;
    }
    if (first && strip.b.column_stride == 1 && columns == kPanelWidth) {
      tile.b = strip.b.data + j;
      tile.b_stride = strip.b.row_stride;
      if (!last) {
        outer_tile<kTileRows, kTileVectors, Packs::panel>(tile, out);
        continue;
      }
    } else if (first) {
      pack_panel(strip.b.at(0, j), strip.depth, columns, panel);
    }
    any_outer_tile(strip.rows, tile, out);
  }
}

/// One row of c has too few sums in a panel to hide the latency of an FMA, so it takes wider steps.
void multiply_row(Block row, float* panels) {
  constexpr u64 kVectors = 8;
  u64 j = 0;
  for (; row.b.column_stride == 1 && j + kVectors * kLanes <= row.columns; j += kVectors * kLanes) {
    const Tile tile{row.a, row.b.data + j, row.b.row_stride, row.depth, kVectors * kLanes};
    outer_tile<1, kVectors>(tile, row.out.at(0, j));
  }
  if (j < row.columns) multiply_strip(row.part(0, 1, j, row.columns), panels, true, true);
}

/// A block whose panels fit the cache.
void multiply_cached(const Block& block) {
  if (block.form == Form::bf16) return multiply_bf16(block);
  if (block.form != Form::dense) return multiply_sparse(block);
  thread_local Scratch panel_memory;
  float* const panels = panel_memory.floats(block.depth * round_up(block.columns, kPanelWidth));
  if (block.rows == 1) return multiply_row(block, panels);

  for (u64 row = 0; row < block.rows;) {
    // Two strips of four beat one of six and one of two, which waits on its own sums.
    const u64 left = block.rows - row;
    const u64 rows = row > 0 && left > kTileRows && left < kTileRows + 3 ? 4 : kTileRows;
    multiply_strip(block.part(row, rows, 0, block.columns), panels, row == 0, left <= kTileRows);
    row += rows;
  }
}

void multiply_outer(const Block& block) {
  const u64 depth = block.layer_depth();
  const u64 columns = even_block(block.columns, packed_floats() / depth, kPanelWidth);
  for (u64 j = 0; j < block.columns; j += columns) {
    const Block part = block.part(0, block.rows, j, columns);
    for (u64 k = 0; k < block.depth; k += depth) multiply_cached(part.layer(k, depth));
  }
}

#if HWY_TARGET == HWY_SCALAR

u64 choose_first_dot(const Block& block) { return block.columns; }
void multiply_dots(const Block& block) { multiply_outer(block); }

#else

/// Dots pay to fold their sums, and panels to be packed and padded. This compares their cycles, at
/// two FMAs a cycle, for all columns and for those past the last whole vector.
u64 choose_first_dot(const Block& block) {
  const u64 all = block.columns;
  if (block.a.column_stride != 1 || block.b.row_stride != 1 || block.depth < kLanes) return all;
  const auto cycles = [&](u64 first_dot) {
    constexpr u64 kCyclesToFoldRow = 8;
    const u64 dots = ceil_div(all - first_dot, kDotColumns) *
                     (ceil_div(block.depth, kLanes) * 9 / 4 + kCyclesToFoldRow);
    const u64 vectors = ceil_div(first_dot, kLanes) * block.depth;
    return block.rows * (dots + vectors / 2) + vectors * kLanes / 2;
  };
  return std::min({all, all / kLanes * kLanes, u64{0}},
                  [&](u64 a, u64 b) { return cycles(a) < cycles(b); });
}

void multiply_dots(const Block& block) {
  // These rows of a stay in L1 while each few columns of b pass over them.
  constexpr u64 kResidentFloats = 4608;
  const u64 group = std::max<u64>(kResidentFloats / block.depth / kDotRows, 1) * kDotRows;
  for (u64 first = 0; first < block.rows; first += group) {
    const u64 end = std::min(block.rows, first + group);
    for (u64 j = 0; j < block.columns; j += kDotColumns) {
      for (u64 row = first; row < end; row += kDotRows) {
        const u64 rows = std::min(kDotRows, end - row);
        const auto run = [&](auto tile_rows) HWY_ATTR {
          dot_tile<tile_rows>(block.a.at(row, 0), block.b.at(0, j), rows,
                              std::min(kDotColumns, block.columns - j), block.depth,
                              block.out.at(row, j));
        };
        if (rows > 3) {  // NOLINT(bugprone-branch-clone): kDotRows is 3 on some targets.
          run(std::integral_constant<u64, kDotRows>());
        } else {
          run(std::integral_constant<u64, 3>());
        }
      }
    }
  }
}

#endif

void multiply_block(const Block& block) {
  if (block.first_dot > 0) multiply_outer(block.part(0, block.rows, 0, block.first_dot));
  if (block.first_dot == block.columns) return;
  multiply_dots(block.part(0, block.rows, block.first_dot, block.columns));
}

Block whole_problem(const HostGemm& p, bool bf16) {
  Block block{p.a, p.b, p.m,
              p.n, p.k, {p.c, p.c_stride, p.accumulate, p.bias, p.relu, p.mask, p.mask_stride}};
  // One column from a transposed a is one row of the transposed product, which vectorises.
  if (p.n == 1 && p.a.row_stride == 1 && p.c_stride == 1 && !p.bias && !p.mask) {
    block = {p.b.transposed(), p.a.transposed(), 1, p.m, p.k, block.out};
  }
  if (bf16 && !p.keeps_fp32 && !is_thin(block)) {
    block.form = cheapest_form(block, Form::bf16);
    return block;
  }
  block.first_dot = choose_first_dot(block);
  const Block panels = block.part(0, block.rows, 0, block.first_dot);
  if (!is_thin(panels)) block.form = cheapest_form(panels, Form::dense);
  return block;
}

bool is_shared_by_layers(const Block& block, u64 workers) {
  // A smaller share of c spends too much of its time reading a and b.
  constexpr u64 kSmallestShare = 64 * 64;
  constexpr u64 kMostPartialSums = u64{1} << 21;
  const u64 depth = block.layer_depth();
  const u64 size = block.rows * block.columns;
  if (block.first_dot != block.columns || block.depth <= depth) return false;
  if (size < workers * kSmallestShare) return true;
  // A weight gradient's layers are runs of samples, which each thread has in its own cache. Passing
  // their sums between cores can be less than passing the samples.
  return block.a.row_stride == 1 && 2 * size <= depth * (block.rows + block.columns) &&
         size * ceil_div(block.depth, depth) <= kMostPartialSums;
}

/// For a small c and a long inner dimension: each block's sums go to memory and are added in order.
void multiply_by_layers(const Block& block, Threads& threads) {
  thread_local Scratch partial_memory;
  const u64 depth = block.layer_depth();
  const u64 layers = ceil_div(block.depth, depth);
  const u64 size = block.rows * block.columns;
  float* const partials = partial_memory.floats(layers * size);
  const u64 rows =
      even_block(block.rows, ceil_div(block.rows * layers, threads.count()), kTileRows);
  const u64 row_parts = ceil_div(block.rows, rows);
  threads.run(layers * row_parts, [&](u64 task) HWY_ATTR {
    Block layer = block.layer(task / row_parts * depth, depth);
    layer.out = {.c = partials + task / row_parts * size, .stride = block.columns};
    multiply_outer(layer.part(task % row_parts * rows, rows, 0, block.columns));
  });
  const u64 grain = ceil_div(kWorkWorthAThread / 8, layers * block.columns);
  threads.run_ranges(block.rows, grain, [&](u64 begin, u64 end) HWY_ATTR {
    for (u64 layer = 0; layer < layers; ++layer) {
      finish_from(partials + layer * size + begin * block.columns, block.columns, end - begin,
                  block.columns, block.out.for_block(layer == 0, layer + 1 == layers).at(begin, 0));
    }
  });
}

/// Runs of whole rows are made in the cache, and go to the sink from there.
void multiply_into_sink(const Block& block, const ResultSink& sink, Threads* threads, u64 workers) {
  constexpr u64 kMostResults = 16 * 1024;
  constexpr u64 kRowsWorthPacking = 64;
  const u64 most_rows = std::max(kMostResults / block.columns, kRowsWorthPacking);
  const u64 parts = round_up(ceil_div(block.rows, most_rows), workers);
  const u64 rows = ceil_div(block.rows, parts);
  const auto make = [&](u64 task) HWY_ATTR {
    thread_local Scratch memory;
    Block part = block.part(task * rows, rows, 0, block.columns);
    float* const place = std::exchange(part.out.c, memory.floats(rows * block.columns));
    multiply_block(part);
    sink(place, part.out.c, part.rows * part.columns);
  };
  if (threads != nullptr) return threads->run(ceil_div(block.rows, rows), make);
  for (u64 task = 0; task * rows < block.rows; ++task) make(task);
}

void multiply(const HostGemm& problem, Threads* threads, bool bf16) {
  const Block block = whole_problem(problem, bf16);
  // Thin products are bound by memory, and cost as much as ones a tile thick.
  const u64 work = std::max(block.rows, kTileRows) * std::max(block.columns, kLanes) *
                   std::max(block.depth, kLanes);
  const u64 at_hand = threads != nullptr ? threads->at_hand() : 1;
  const u64 workers = std::clamp<u64>(work / kWorkWorthAThread, 1, at_hand);
  if (problem.sink != nullptr && !problem.accumulate && block.out.stride == block.columns &&
      block.depth <= block.layer_depth()) {
    return multiply_into_sink(block, *problem.sink, threads, workers);
  }
  if (workers == 1) {
    if (threads == nullptr) return multiply_block(block);
    return threads->run(1, [&](u64) HWY_ATTR { multiply_block(block); });
  }

  if (is_shared_by_layers(block, workers)) return multiply_by_layers(block, *threads);

  // Rows are shared out first, as in the ops around this one, so each thread finds its own
  // rows in its cache. Tall products get spare tasks to even out a slow thread.
  constexpr u64 kFewestRows = 2 * kTileRows;
  constexpr u64 kAmpleRows = 256;
  u64 row_parts = workers * std::clamp<u64>(block.rows / (workers * kAmpleRows), 1, 8);
  u64 column_parts = 1;
  while (row_parts > 1 && 2 * column_parts * kPanelWidth <= block.columns &&
         (block.rows / row_parts < kFewestRows ||
          8 * block.rows / row_parts < block.columns / column_parts)) {
    column_parts *= 2;
    row_parts = ceil_div(row_parts, 2);
  }
  const u64 rows = ceil_div(block.rows, row_parts);
  const u64 columns = round_up(ceil_div(block.columns, column_parts), kPanelWidth);
  column_parts = ceil_div(block.columns, columns);
  threads->run(ceil_div(block.rows, rows) * column_parts, [&](u64 task) HWY_ATTR {
    multiply_block(
        block.part(task / column_parts * rows, rows, task % column_parts * columns, columns));
  });
}

const char* target_name() { return hwy::TargetName(HWY_TARGET); }

}  // namespace
}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::cpu {

HWY_EXPORT(multiply);
HWY_EXPORT(target_name);

void gemm(const HostGemm& problem, Threads* threads, Precision precision) {
  if (problem.m > 0 && problem.n > 0)
    HWY_DYNAMIC_DISPATCH(multiply)(problem, threads, precision == Precision::bf16);
}

bool has_bf16() {
#if HWY_ARCH_X86
  return std::string_view(instruction_set()) == hwy::TargetName(HWY_AVX3) &&
         __builtin_cpu_supports("avx512bf16");
#else
  return false;
#endif
}

const char* instruction_set() { return HWY_DYNAMIC_DISPATCH(target_name)(); }

}  // namespace weft::cpu
#endif
