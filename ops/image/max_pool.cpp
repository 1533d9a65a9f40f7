#include "weft/ops/image/max_pool.h"

#include "weft/ops/image/max_pool_cpu.h"
#include "weft/ops/image/windows.h"

namespace weft {

ImageShape MaxPool::output() const {
  require_window("max_pool", input, window);
  const ImageShape result{window.positions(input.height), window.positions(input.width),
                          input.channels};
  require(result.size() <= kMaxDimension, "max_pool: an output of {}x{}x{} has over 2^31 elements",
          result.height, result.width, result.channels);
  return result;
}

void max_pool(Device& device, const MaxPool& shape, const Tensor& x, const Tensor& y,
              const Tensor& choices) {
  constexpr std::string_view op = "max_pool";
  const ImageShape output = shape.output();
  require_dense(op, "x", x, x.rows(), shape.input.size());
  require_dense(op, "y", y, x.rows(), output.size());
  require_dense(op, "the tensor of choices", choices, x.rows(), output.size());
  const u64 comparisons = y.size() * shape.window.size * shape.window.size;
  profiled(device, op_event("max pool", comparisons, x.size() + 2 * y.size()), [&] {
    if (device.host()) return cpu::max_pool(device.threads(), shape, x, y, choices);
    launch_on_pixels(device, op, shape.input, shape.window, x.rows() * output.pixels(), x, y,
                     choices);
  });
}

void max_pool_backward(Device& device, const MaxPool& shape, const Tensor& choices,
                       const Tensor& dy, const Tensor& mask, const Tensor& dx, bool accumulate) {
  constexpr std::string_view op = "max_pool_backward";
  const ImageShape output = shape.output();
  require_dense(op, "dx", dx, dx.rows(), shape.input.size());
  require_dense(op, "dy", dy, dx.rows(), output.size());
  require_dense(op, "the tensor of choices", choices, dx.rows(), output.size());
  if (mask) require_dense(op, "the mask", mask, dx.rows(), output.size());
  const u64 elements = 2 * dy.size() + mask.size() + dx.size() * (accumulate ? 2 : 1);
  profiled(device, op_event("max pool backward", dy.size(), elements), [&] {
    if (device.host()) {
      return cpu::max_pool_backward(device.threads(), shape, choices, dy, mask, dx, accumulate);
    }
    launch_on_pixels(device, op, shape.input, shape.window, dx.rows() * shape.input.pixels(),
                     choices, dy, mask, dx, finish_steps(accumulate, false, false, bool{mask}));
  });
}

}  // namespace weft
