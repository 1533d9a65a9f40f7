#include "weft/ops/dense/dense.h"

#include "op_kernels.h"
#include "weft/ops/checks.h"
#include "weft/ops/dense/dense_cpu.h"
#include "weft/ops/dense/portable_matmul.h"
#include "weft/ops/launching.h"
#include "weft/runtime/gemm_contest.h"
#include "weft/runtime/host.h"

namespace weft {
namespace {

HostMatrix host_factor(const Tensor& tensor, bool transpose) {
  const HostMatrix matrix{tensor.host_data(), tensor.stride(), 1};
  return transpose ? matrix.transposed() : matrix;
}

void sum_row_blocks(Device& device, const Tensor& x, u64 block_rows, const Tensor& sums) {
  const u32 lanes = power_of_two_for(fours_in(x.columns()), 8);
  const u64 groups = ceil_div(x.rows(), block_rows) * ceil_div(fours_in(x.columns()), lanes);
  launch(device, op_kernels(), "column_sums", {groups, kGroupSize},
         {x, x.stride(), x.rows(), static_cast<u32>(x.columns()), block_rows, lanes, sums});
}

}  // namespace

void portable_matmul(Device& device, const Tensor& a, const Tensor& b, const Tensor& c,
                     const MatmulOptions& options, std::optional<Tiling> tiling) {
  const auto k = static_cast<u32>(options.transpose_a ? a.rows() : a.columns());
  const auto m = static_cast<u32>(c.rows());
  const auto n = static_cast<u32>(c.columns());
  const u32 a_along_depth = options.transpose_a ? 0 : 1;
  const u32 b_along_depth = options.transpose_b ? 1 : 0;
  const u32 steps =
      finish_steps(options.accumulate, bool{options.bias}, options.relu, bool{options.mask});
  const auto run = [&](std::string_view kernel, Grid grid, auto... rest) {
    launch(device, op_kernels(), kernel, grid,
           {a, u64{stride32(a)}, a_along_depth, b, u64{stride32(b)}, b_along_depth, m, n, k, c,
            c.stride(), options.bias, options.mask, options.mask.stride(), steps, rest...});
  };
  if (!tiling && !device.info().takes_gpu_forms())
    return run("matmul_packed", {ceil_div(m, kTile) * ceil_div(n, kTile), 1});
  const Tiling chosen = tiling.value_or(Tiling::of(device, m, n));
  run("matmul_tiled", {chosen.groups(m, n), kGroupSize}, chosen.word());
}

void finish_product(Device& device, const Tensor& c, const MatmulOptions& options) {
  const u32 steps = finish_steps(false, bool{options.bias}, options.relu, bool{options.mask});
  if (steps == 0) return;
  launch(device, op_kernels(), "matmul_finish", grid_of_fours(c.rows(), c.columns()),
         {c, static_cast<u32>(c.type()), c.stride(), c.rows(), c.columns(), options.bias,
          options.mask, static_cast<u32>(options.mask.type()), options.mask.stride(), steps});
}

void matmul(Device& device, const Tensor& a, const Tensor& b, const Tensor& c,
            const MatmulOptions& options) {
  const u64 m = options.transpose_a ? a.columns() : a.rows();
  const u64 k = options.transpose_a ? a.rows() : a.columns();
  const u64 n = options.transpose_b ? b.rows() : b.columns();
  const u64 b_depth = options.transpose_b ? b.columns() : b.rows();
  const bool halves = is_halves(a) && a.type() == b.type() && device.info().multiplies_halves;
  if (!halves) {
    require_floats("matmul", "a", a);
    require_floats("matmul", "b", b);
  }
  require(k == b_depth, "matmul: cannot multiply {}x{} by {}x{}", m, k, b_depth, n);
  require(std::min({m, n, k}) > 0 && std::max({m, n, k}) <= kMaxDimension,
          "matmul: {}x{} by {}x{} has a dimension outside 1 to 2^31", m, k, k, n);
  require_shape("matmul", "the result", c, m, n, halves && c.type() == a.type());
  if (options.bias) {
    require_shape("matmul", "the bias", options.bias, 1, n, halves);
    require(options.bias.type() == c.type(), "matmul: the bias must have the result's type");
  }
  if (options.mask) require_shape("matmul", "the mask", options.mask, m, n, halves);

  const u64 elements = words_in(a) + words_in(b) + words_in(c) * (options.accumulate ? 2 : 1) +
                       words_in(options.bias) + words_in(options.mask);
  profiled(device, op_event("matmul", 2 * m * n * k, elements), [&] {
    if (Host* host = device.host()) {
      host->gemm({.m = m,
                  .n = n,
                  .k = k,
                  .a = host_factor(a, options.transpose_a),
                  .b = host_factor(b, options.transpose_b),
                  .c = c.host_data(),
                  .c_stride = c.stride(),
                  .accumulate = options.accumulate,
                  .bias = options.bias.host_data(),
                  .relu = options.relu,
                  .mask = options.mask.host_data(),
                  .mask_stride = options.mask.stride(),
                  .sink = options.sink});
      return;
    }
    const Gemm problem{a, b, c, options.transpose_a, options.transpose_b, options.accumulate};
    const auto portable = [&](const Tensor& target) {
      portable_matmul(device, a, b, target, options);
    };
    const bool library = prefers_library(device, problem, portable);
    if (library && options.bias && !options.mask &&
        device.gemm_with_bias(problem, options.bias, options.relu)) {
      return;
    }
    if (!library || !device.gemm(problem)) {
      require(!halves, "matmul: {} is too large for the library", a.shape());
      portable(c);
    } else {
      finish_product(device, c, options);
    }
  });
}

u64 column_sums_scratch(u64 rows, u64 columns) {
  return checked_product(ceil_div(rows, cpu::kColumnSumBlock), columns);
}

void column_sums(Device& device, const Tensor& x, const Tensor& sums, const Tensor& scratch) {
  require(x.size() > 0 && x.columns() <= kMaxDimension, "column_sums: cannot sum {}x{}", x.rows(),
          x.columns());
  require_floats("column_sums", "x", x);
  require_shape("column_sums", "the result", sums, 1, x.columns());
  require_room("column_sums", "the scratch", scratch, column_sums_scratch(x.rows(), x.columns()));
  profiled(device, op_event("column sums", x.size(), x.size() + sums.size()), [&] {
    if (device.host()) return cpu::column_sums(device.threads(), x, sums, scratch);
    constexpr u64 kRowsInOneLaunch = 1024;
    constexpr u64 kBlockRows = 4 * cpu::kColumnSumBlock;
    if (x.rows() <= kRowsInOneLaunch) return sum_row_blocks(device, x, x.rows(), sums);
    const Tensor blocks = scratch.view(0, ceil_div(x.rows(), kBlockRows), x.columns());
    sum_row_blocks(device, x, kBlockRows, blocks);
    sum_row_blocks(device, blocks, blocks.rows(), sums);
  });
}

}  // namespace weft
