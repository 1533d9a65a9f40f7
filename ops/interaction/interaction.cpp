#include "weft/ops/interaction/interaction.h"

#include "op_kernels.h"
#include "weft/ops/checks.h"
#include "weft/ops/interaction/interaction_cpu.h"
#include "weft/ops/launching.h"
#include "weft/ops/tiling.h"

namespace weft {
namespace {

u32 count_vectors(std::string_view op, const Tensor& x, u32 width) {
  // Kernels number the pairs in 32 bits.
  constexpr u64 kMostVectors = 1 << 15;
  require_floats(op, "x", x);
  require(width > 0 && x.columns() > 0 && x.columns() % width == 0 &&
              x.columns() <= std::min(kMostVectors * width, kMaxDimension),
          "{}: a row of {}x{} is not 1 to {} vectors of {} elements", op, x.rows(), x.columns(),
          kMostVectors, width);
  return static_cast<u32>(x.columns() / width);
}

constexpr u64 pairs_among(u64 count) { return count * (count - 1) / 2; }

/// A wave for each tile of each sample.
Grid grid_of_sample_tiles(u64 samples, u64 rows, u64 columns) {
  return grid_of_items(samples * Tiling().groups(rows, columns) * kWaveTile);
}

}  // namespace

void pair_products(Device& device, const Tensor& x, u32 width, const Tensor& y) {
  const u32 vectors = count_vectors("pair_products", x, width);
  require_shape("pair_products", "y", y, x.rows(), width);
  profiled(device, op_event("pair products", 3 * x.size(), x.size() + y.size()), [&] {
    if (device.host()) return cpu::pair_products(device, x, width, y);
    launch(device, op_kernels(), "pair_products", grid_of_fours(x.rows(), width),
           {x.rows(), vectors, width, x, x.stride(), y, y.stride()});
  });
}

void pair_products_backward(Device& device, const Tensor& x, u32 width, const Tensor& y_gradient,
                            const Tensor& x_gradient, bool accumulate) {
  constexpr std::string_view op = "pair_products_backward";
  const u32 vectors = count_vectors(op, x, width);
  require_shape(op, "y's gradient", y_gradient, x.rows(), width);
  require_shape(op, "x's gradient", x_gradient, x.rows(), x.columns());
  const u64 elements = x.size() * (accumulate ? 3 : 2) + y_gradient.size();
  profiled(device, op_event("pair products backward", 3 * x.size(), elements), [&] {
    if (device.host()) {
      return cpu::pair_products_backward(device, x, width, y_gradient, x_gradient, accumulate);
    }
    launch(device, op_kernels(), op, grid_of_fours(x.rows(), width),
           {x.rows(), vectors, width, x, x.stride(), y_gradient, y_gradient.stride(), x_gradient,
            x_gradient.stride(), finish_steps(accumulate)});
  });
}

void pair_dots(Device& device, const Tensor& x, u32 width, const Tensor& y) {
  const u32 vectors = count_vectors("pair_dots", x, width);
  require_shape("pair_dots", "y", y, x.rows(), pairs_among(vectors));
  if (y.size() == 0) return;
  profiled(device, op_event("pair dots", 2 * y.size() * width, x.size() + y.size()), [&] {
    if (device.host()) return cpu::pair_dots(device, x, width, y);
    if (device.info().takes_gpu_forms()) {
      return launch(device, op_kernels(), "pair_dots_tiled",
                    grid_of_sample_tiles(x.rows(), vectors, vectors),
                    {x.rows(), vectors, width, x, x.stride(), y, y.stride(),
                     static_cast<u32>(device.options().precision)});
    }
    launch(device, op_kernels(), "pair_dots",
           grid_of_items(x.rows() * pairs_among(fours_in(vectors) + 1)),
           {x.rows(), vectors, width, x, x.stride(), y, y.stride()});
  });
}

void pair_dots_backward(Device& device, const Tensor& x, u32 width, const Tensor& y_gradient,
                        const Tensor& x_gradient, bool accumulate) {
  constexpr std::string_view op = "pair_dots_backward";
  const u32 vectors = count_vectors(op, x, width);
  require_shape(op, "y's gradient", y_gradient, x.rows(), pairs_among(vectors));
  require_shape(op, "x's gradient", x_gradient, x.rows(), x.columns());
  const u64 elements = x.size() * (accumulate ? 3 : 2) + y_gradient.size();
  profiled(device, op_event("pair dots backward", 4 * y_gradient.size() * width, elements), [&] {
    if (device.host()) {
      return cpu::pair_dots_backward(device, x, width, y_gradient, x_gradient, accumulate);
    }
    if (device.info().takes_gpu_forms()) {
      return launch(device, op_kernels(), "pair_dots_backward_tiled",
                    grid_of_sample_tiles(x.rows(), vectors, width),
                    {x.rows(), vectors, width, x, x.stride(), y_gradient, y_gradient.stride(),
                     x_gradient, x_gradient.stride(), finish_steps(accumulate),
                     static_cast<u32>(device.options().precision)});
    }
    launch(device, op_kernels(), op, grid_of_fours(x.rows() * fours_in(vectors), width),
           {x.rows(), vectors, width, x, x.stride(), y_gradient, y_gradient.stride(), x_gradient,
            x_gradient.stride(), finish_steps(accumulate)});
  });
}

}  // namespace weft
