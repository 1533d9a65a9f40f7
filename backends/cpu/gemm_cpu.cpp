// Blocking and threading of the CPU's matrix product.
//
// The bits of a result depend on the tile form and on how the inner dimension is cut into blocks,
// whose sums are added in order. Both follow from the shape alone, so the work can be shared among
// threads in any way.
#include "weft/backends/cpu/gemm.h"
#include "weft/runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/backends/cpu/gemm_cpu.cpp"
#include <hwy/foreach_target.h>

#include "weft/backends/cpu/gemm_tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {
namespace {

// A strip of a stays in L1 while the packed panels of b stream past it from L2.
constexpr u64 kMostDepth = 256;
constexpr u64 kPackedFloats = 40 * 1024;
constexpr u64 kMostPackedRows = 132;
// A transposed a with a stride up to this is dense enough to be read in place.
constexpr u64 kDenseStride = 96;
// Below this many multiplications, waking a thread costs more than it saves.
constexpr u64 kWorkWorthAThread = 96 * 1024;

/// `size` cut into equal blocks of at most about `most`, each a multiple of `unit`.
u64 even_block(u64 size, u64 most, u64 unit) {
  return round_up(ceil_div(size, ceil_div(size, most)), unit);
}

/// A rectangle of c, and the part of a and b that it needs.
struct Block {
  HostMatrix a;
  HostMatrix b;
  u64 rows;
  u64 columns;
  u64 depth;
  Output out;

  Block part(u64 row, u64 most_rows, u64 column, u64 most_columns) const {
    return {a.at(row, 0),
            b.at(0, column),
            std::min(most_rows, rows - row),
            std::min(most_columns, columns - column),
            depth,
            out.at(row, column)};
  }

  Block layer(u64 k, u64 most_depth) const {
    const u64 count = std::min(most_depth, depth - k);
    return {a.at(0, k), b.at(k, 0), rows,
            columns,    count,      out.for_block(k == 0, k + count == depth)};
  }
};

/// One strip of a against every panel. The first strip of a block packs them.
void multiply_strip(const Block& strip, float* panels, bool first, bool last) {
  for (u64 j = 0; j < strip.columns; j += kPanelWidth) {
    float* const panel = panels + j * strip.depth;
    const u64 columns = std::min(kPanelWidth, strip.columns - j);
    Tile tile{strip.a, panel, kPanelWidth, strip.depth, columns, panel};
    const Output out = strip.out.at(0, j);
    if (first && strip.b.column_stride == 1 && columns == kPanelWidth) {
      tile.b = strip.b.data + j;
      tile.b_stride = strip.b.row_stride;
      if (!last) {
        outer_tile<kTileRows, kTileVectors, true>(tile, out);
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
    const Tile tile{row.a, row.b.data + j, row.b.row_stride, row.depth, kVectors * kLanes, nullptr};
    outer_tile<1, kVectors, false>(tile, row.out.at(0, j));
  }
  multiply_strip(row.part(0, 1, j, row.columns), panels, true, true);
}

/// A block whose panels fit the cache.
void multiply_cached(const Block& block) {
  thread_local Scratch panel_memory;
  thread_local Scratch strip_memory;
  float* const panels = panel_memory.floats(block.depth * round_up(block.columns, kPanelWidth));
  if (block.rows == 1) return multiply_row(block, panels);

  const bool packs_a = block.a.row_stride == 1 && block.a.column_stride > kDenseStride;
  const u64 group = packs_a ? even_block(block.rows, kMostPackedRows, kTileRows) : block.rows;
  const u64 pitch = strip_pitch(block.depth);
  float* const strips = packs_a ? strip_memory.floats(group / kTileRows * pitch) : nullptr;
  for (u64 first = 0; first < block.rows; first += group) {
    const u64 end = std::min(block.rows, first + group);
    if (packs_a) pack_strips(block.a.at(first, 0), end - first, block.depth, strips);
    for (u64 row = first; row < end;) {
      // Two strips of four beat one of six and one of two, which waits on its own sums.
      const u64 left = end - row;
      const u64 rows =
          !packs_a && row > 0 && left > kTileRows && left < kTileRows + 3 ? 4 : kTileRows;
      Block strip = block.part(row, rows, 0, block.columns);
      if (packs_a) strip.a = {strips + (row - first) / kTileRows * pitch, 1, kTileRows};
      multiply_strip(strip, panels, row == 0, left <= kTileRows);
      row += rows;
    }
  }
}

void multiply_outer(const Block& block) {
  const u64 depth = even_block(block.depth, kMostDepth, 1);
  const u64 columns = even_block(block.columns, kPackedFloats / depth, kPanelWidth);
  for (u64 j = 0; j < block.columns; j += columns) {
    const Block part = block.part(0, block.rows, j, columns);
    for (u64 k = 0; k < block.depth; k += depth) multiply_cached(part.layer(k, depth));
  }
}

#if HWY_TARGET == HWY_SCALAR

bool dots_are_faster(const Block&) { return false; }
void multiply_dots(const Block& block) { multiply_outer(block); }

#else

/// Compares the cycles of the two forms, at two FMAs a cycle.
bool dots_are_faster(const Block& block) {
  if (block.a.column_stride != 1 || block.b.row_stride != 1 || block.depth < kLanes) return false;
  constexpr u64 kCyclesToFold = 30;
  const u64 dots = ceil_div(block.rows, kDotRows) * ceil_div(block.columns, kDotColumns) *
                   (block.depth / kLanes * 6 + block.depth % kLanes * 6 + kCyclesToFold);
  const u64 padded = round_up(block.columns, kPanelWidth);
  return dots < padded * block.depth * block.rows / (2 * kLanes) + padded * block.depth / 2;
}

void multiply_dots(const Block& block) {
  // These rows of a stay in L1 while each few columns of b pass over them.
  constexpr u64 kResidentFloats = 4608;
  const u64 group = std::max<u64>(kResidentFloats / block.depth / kDotRows, 1) * kDotRows;
  for (u64 first = 0; first < block.rows; first += group) {
    const u64 end = std::min(block.rows, first + group);
    for (u64 j = 0; j < block.columns; j += kDotColumns) {
      for (u64 row = first; row < end; row += kDotRows) {
        dot_tile(block.a.at(row, 0), block.b.at(0, j), std::min(kDotRows, end - row),
                 std::min(kDotColumns, block.columns - j), block.depth, block.out.at(row, j));
      }
    }
  }
}

#endif

Block whole_problem(const HostGemm& p) {
  Block block{p.a, p.b, p.m,
              p.n, p.k, {p.c, p.c_stride, p.accumulate, p.bias, p.relu, p.mask, p.mask_stride}};
  // One column from a transposed a is one row of the transposed product, which vectorises.
  if (p.n == 1 && p.a.row_stride == 1 && p.c_stride == 1 && !p.bias && !p.mask) {
    block = {p.b.transposed(), p.a.transposed(), 1, p.m, p.k, block.out};
  }
  return block;
}

/// For a small c and a long inner dimension: each block's sums go to memory and are added in order.
void multiply_by_layers(const Block& block, Threads& threads) {
  thread_local Scratch partial_memory;
  const u64 depth = even_block(block.depth, kMostDepth, 1);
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

void multiply(const HostGemm& problem, Threads* threads) {
  const Block block = whole_problem(problem);
  const bool dots = dots_are_faster(block);
  const auto run = dots ? multiply_dots : multiply_outer;
  // Thin products are bound by memory, and cost as much as ones a tile thick.
  const u64 work = std::max(block.rows, kTileRows) * std::max(block.columns, kLanes) *
                   std::max(block.depth, kLanes);
  const u64 workers = threads ? std::min<u64>(threads->count(), work / kWorkWorthAThread) : 1;
  if (workers <= 1) {
    if (threads == nullptr) return run(block);
    return threads->run(1, [&](u64) HWY_ATTR { run(block); });
  }

  // A smaller share of c spends too much of its time reading a and b.
  constexpr u64 kSmallestShare = 64 * 64;
  if (!dots && block.depth > kMostDepth && block.rows * block.columns < workers * kSmallestShare) {
    return multiply_by_layers(block, *threads);
  }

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
    run(block.part(task / column_parts * rows, rows, task % column_parts * columns, columns));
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

void gemm(const HostGemm& problem, Threads* threads) {
  if (problem.m > 0 && problem.n > 0) HWY_DYNAMIC_DISPATCH(multiply)(problem, threads);
}

const char* instruction_set() { return HWY_DYNAMIC_DISPATCH(target_name)(); }

}  // namespace weft::cpu
#endif
