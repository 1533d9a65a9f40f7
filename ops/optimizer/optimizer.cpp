#include "weft/ops/optimizer/optimizer.h"

#include "op_kernels.h"
#include "weft/ops/checks.h"
#include "weft/ops/launching.h"
#include "weft/ops/optimizer/optimizer_cpu.h"
#include "weft/ops/optimizer/update_cost.h"

namespace weft {

void update_dense(Device& device, const UpdateRule& rule, const Tensor& control,
                  const Tensor& gradient, const Tensor& weights, const Tensor& first,
                  const Tensor& second) {
  constexpr std::string_view op = "update_dense";
  const u64 size = weights.size();
  const u32 states = state_count(rule.kind);
  require_control<UpdateControl>(op, control);
  require_contiguous(op, "the weight tensor", weights);
  require_size(op, "the gradient", gradient, size);
  if (states > 0) require_size(op, "the first state", first, size);
  if (states > 1) require_size(op, "the second state", second, size);
  if (size == 0) return;
  const u64 flops = size * update_flops(rule.kind);
  profiled(device, op_event("dense update", flops, size * (3 + 2 * states)), [&] {
    if (device.host()) {
      return cpu::update_dense(device.threads(), rule, control, gradient, weights, first, second);
    }
    launch(device, op_kernels(), op, grid_of_fours(1, size),
           {static_cast<u32>(rule.kind), rule.weight_decay, rule.l1, rule.beta1, rule.beta2,
            rule.epsilon, control, size, gradient, weights, first, second});
  });
}

void square_sums(Device& device, const Tensor& x, const Tensor& partials) {
  require_contiguous("square_sums", "x", x);
  require_size("square_sums", "the result", partials, kNormPartials);
  profiled(device, op_event("square sums", 2 * x.size(), x.size()), [&] {
    if (device.host()) return cpu::square_sums(device.threads(), x, partials);
    launch(device, op_kernels(), "square_sums", grid_of_partials(x.size()),
           {x, x.size(), partials});
  });
}

void clip_gradients(Device& device, const Tensor& partials, float max_norm,
                    const Tensor& controls) {
  constexpr u64 kWords = sizeof(UpdateControl) / Tensor::kElementBytes;
  require_contiguous("clip_gradients", "the tensor of partial sums", partials);
  require(max_norm > 0, "clip_gradients: the largest norm must be positive, not {}", max_norm);
  require(controls.rows() > 0 && controls.columns() >= kWords,
          "clip_gradients: the controls are {}x{}, not rows of {} words", controls.rows(),
          controls.columns(), kWords);
  profiled(device, op_event("clip gradients", partials.size(), partials.size()), [&] {
    if (device.host()) return cpu::clip_gradients(partials, max_norm, controls);
    launch(device, op_kernels(), "clip_gradients", {1, kGroupSize},
           {partials, partials.size(), max_norm, controls, controls.rows(), controls.stride()});
  });
}

}  // namespace weft
