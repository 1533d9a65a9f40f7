#include "weft/ops/normalization/normalization.h"

#include "op_kernels.h"
#include "weft/ops/checks.h"
#include "weft/ops/launching.h"
#include "weft/ops/normalization/normalization_cpu.h"

namespace weft {
namespace {

NormRule checked_rule(std::string_view op, Norm norm, const Tensor& x, const Tensor& weight) {
  require_present(op, "x", x);
  require(x.columns() > 0 && x.columns() <= kMaxDimension, "{}: cannot normalise rows of {}", op,
          x.columns());
  if (weight) require_shape(op, "the weight", weight, 1, x.columns());
  const float share = 1 / static_cast<float>(x.columns());
  return norm == Norm::layer ? NormRule{share, share, 1e-5F} : NormRule{0, 1, 1e-12F};
}

Grid wave_for_each_row(const Tensor& x) { return grid_of_items(x.rows() * 32); }

}  // namespace

void normalize(Device& device, Norm norm, const Tensor& x, const Tensor& weight, const Tensor& bias,
               const Tensor& y) {
  constexpr std::string_view op = "normalize";
  const NormRule rule = checked_rule(op, norm, x, weight);
  require(bias.same_shape(weight), "{}: the bias is {} and the weight {}", op, bias.shape(),
          weight.shape());
  require_shape(op, "y", y, x.rows(), x.columns());
  profiled(device, op_event(op, 7 * x.size(), 2 * x.size()), [&] {
    if (device.host()) return cpu::normalize(device.threads(), rule, x, weight, bias, y);
    launch(device, op_kernels(), "normalize_rows", wave_for_each_row(x),
           {x.rows(), static_cast<u32>(x.columns()), rule.mean_share, rule.square_share,
            rule.epsilon, x, x.stride(), weight ? 1U : 0U, weight, bias, y, y.stride()});
  });
}

void normalize_backward(Device& device, Norm norm, const Tensor& x, const Tensor& weight,
                        const Tensor& y_gradient, const Tensor& x_gradient, bool accumulate,
                        const Tensor& weight_terms) {
  constexpr std::string_view op = "normalize_backward";
  const NormRule rule = checked_rule(op, norm, x, weight);
  require_shape(op, "y's gradient", y_gradient, x.rows(), x.columns());
  require_shape(op, "x's gradient", x_gradient, x.rows(), x.columns());
  if (weight) require_shape(op, "the weight's terms", weight_terms, x.rows(), x.columns());
  const u64 elements = x.size() * (accumulate ? 4 : 3) + weight_terms.size();
  profiled(device, op_event("normalize backward", 16 * x.size(), elements), [&] {
    if (device.host()) {
      return cpu::normalize_backward(device.threads(), rule, x, weight, y_gradient, x_gradient,
                                     accumulate, weight_terms);
    }
    launch(
        device, op_kernels(), "normalize_rows_backward", wave_for_each_row(x),
        {x.rows(), static_cast<u32>(x.columns()), rule.mean_share, rule.square_share, rule.epsilon,
         x, x.stride(), weight ? 1U : 0U, weight, y_gradient, y_gradient.stride(), x_gradient,
         x_gradient.stride(), accumulate ? 1U : 0U, weight_terms, weight_terms.stride()});
  });
}

}  // namespace weft
