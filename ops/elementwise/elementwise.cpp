#include "weft/ops/elementwise/elementwise.h"

#include "op_kernels.h"
#include "weft/ops/checks.h"
#include "weft/ops/elementwise/elementwise_cpu.h"
#include "weft/ops/launching.h"

namespace weft {

void scale_add(Device& device, float a, const Tensor& x, float b, const Tensor& y) {
  require_floats("scale_add", "x", x);
  require_shape("scale_add", "y", y, x.rows(), x.columns());
  if (y.size() == 0) return;
  const bool reads_y = b != 0;
  const u64 size = y.size();
  profiled(device, op_event("scale add", size * (reads_y ? 3 : 1), size * (reads_y ? 3 : 2)), [&] {
    if (device.host()) return cpu::scale_add(device.threads(), a, x, b, y);
    launch(device, op_kernels(), "scale_add", grid_of_fours(y.rows(), y.columns()),
           {y.rows(), y.columns(), a, x, x.stride(), b, y, y.stride()});
  });
}

void multiply_add(Device& device, const Tensor& a, const Tensor& b, const Tensor& addend,
                  const Tensor& y) {
  require_floats("multiply_add", "a", a);
  require_shape("multiply_add", "b", b, a.rows(), a.columns());
  require_shape("multiply_add", "y", y, a.rows(), a.columns());
  if (addend) require_shape("multiply_add", "the addend", addend, a.rows(), a.columns());
  if (y.size() == 0) return;
  const u64 flops = y.size() + addend.size();
  profiled(device, op_event("multiply add", flops, 3 * y.size() + addend.size()), [&] {
    if (device.host()) return cpu::multiply_add(device.threads(), a, b, addend, y);
    launch(device, op_kernels(), "multiply_add", grid_of_fours(y.rows(), y.columns()),
           {y.rows(), y.columns(), a, a.stride(), b, b.stride(), addend ? 1U : 0U, addend,
            addend.stride(), y, y.stride()});
  });
}

void relu_backward(Device& device, const Tensor& output, const Tensor& gradient) {
  require_floats("relu_backward", "the output", output);
  require_shape("relu_backward", "the gradient", gradient, output.rows(), output.columns());
  if (output.size() == 0) return;
  profiled(device, op_event("relu backward", 0, 3 * output.size()), [&] {
    if (device.host()) return cpu::relu_backward(device.threads(), output, gradient);
    launch(device, op_kernels(), "relu_backward", grid_of_fours(output.rows(), output.columns()),
           {output.rows(), output.columns(), output, output.stride(), gradient, gradient.stride()});
  });
}

void dropout(Device& device, const Tensor& x, const Tensor& y, float rate, u32 seed,
             const Tensor& control) {
  require_floats("dropout", "x", x);
  require_shape("dropout", "y", y, x.rows(), x.columns());
  require(rate >= 0 && rate < 1, "dropout: the rate must be at least 0 and below 1, not {}", rate);
  require_control<DropoutControl>("dropout", control);
  if (y.size() == 0) return;
  profiled(device, op_event("dropout", y.size(), 2 * y.size()), [&] {
    if (device.host()) return cpu::dropout(device.threads(), x, y, rate, seed, control);
    launch(device, op_kernels(), "dropout", grid_of_fours(y.rows(), y.columns()),
           {y.rows(), y.columns(), x, x.stride(), y, y.stride(), 1 / (1 - rate),
            dropout_threshold(rate), seed, control});
  });
}

void piecewise_linear(Device& device, const Tensor& x, const Tensor& y) {
  require_floats("piecewise_linear", "x", x);
  require_floats("piecewise_linear", "y", y);
  require(x.rows() == y.rows() && x.columns() > 0 && y.columns() > 0 &&
              y.columns() % x.columns() == 0 && y.columns() <= kMaxDimension,
          "piecewise_linear: {}x{} is not a whole number of pieces for each element of {}x{}",
          y.rows(), y.columns(), x.rows(), x.columns());
  if (y.size() == 0) return;
  profiled(device, op_event("piecewise linear", 2 * (x.size() + y.size()), x.size() + y.size()),
           [&] {
             if (device.host()) return cpu::piecewise_linear(device.threads(), x, y);
             launch(device, op_kernels(), "piecewise_linear", grid_of_items(y.size()),
                    {y.rows(), static_cast<u32>(y.columns()),
                     static_cast<u32>(y.columns() / x.columns()), x, x.stride(), y, y.stride()});
           });
}

}  // namespace weft
