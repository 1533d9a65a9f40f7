#include "weft/ops/image/convolution.h"

#include "weft/ops/dense/dense.h"
#include "weft/ops/image/convolution_cpu.h"
#include "weft/ops/image/convolution_gpu.h"
#include "weft/ops/image/windows.h"

// On a processor behind OpenCL, a convolution is a product on "patches": a row for each window.
namespace weft {
namespace {

u64 patch_elements(const Convolution& shape) {
  return shape.output().pixels() * shape.weight_rows();
}

/// How many images have their patches made at once: enough to fill a processor's cache.
u64 patched_images(const Convolution& shape, u64 images) {
  return std::min(images, std::max<u64>((u64{1} << 20) / patch_elements(shape), 1));
}

/// Calls visit(first image, images, their patches) for even blocks that cover x.
void for_patches(Device& device, const Convolution& shape, const Tensor& x, const Tensor& scratch,
                 FunctionRef<void(u64 first, u64 count, const Tensor& patches)> visit) {
  const u64 most = patched_images(shape, x.rows());
  const u64 block = ceil_div(x.rows(), ceil_div(x.rows(), most));
  for (u64 first = 0; first < x.rows(); first += block) {
    const Tensor images = x.slice_rows(first, std::min(block, x.rows() - first));
    const Tensor patches =
        scratch.view(0, images.rows() * shape.output().pixels(), shape.weight_rows());
    profiled(device, op_event("gather patches", 0, images.size() + patches.size()), [&] {
      launch_on_pixels(device, "gather_patches", shape.input, shape.window,
                       patches.size() / shape.input.channels, images, patches);
    });
    visit(first, images.rows(), patches);
  }
}

/// Some output images, with a row for each pixel.
Tensor as_pixels(const Convolution& shape, const Tensor& y, u64 first, u64 count) {
  return y.view(first * y.columns(), count * shape.output().pixels(), shape.filters);
}

void backward_on_patches(Device& device, const Convolution& shape, const Tensor& x,
                         const Tensor& weights, const Tensor& dy,
                         const ConvolutionGradients& gradients, const Tensor& scratch) {
  for_patches(device, shape, x, scratch, [&](u64 first, u64 count, const Tensor& patches) {
    const Tensor above = as_pixels(shape, dy, first, count);
    matmul(device, patches, above, gradients.weights,
           {.transpose_a = true, .accumulate = first > 0});
    if (!gradients.input) return;
    matmul(device, above, weights, patches, {.transpose_b = true});
    const Tensor dx = gradients.input.slice_rows(first, count);
    const Tensor mask = gradients.mask ? gradients.mask.slice_rows(first, count) : Tensor();
    const u64 elements = patches.size() + dx.size() + mask.size();
    profiled(device, op_event("sum patches", patches.size(), elements), [&] {
      launch_on_pixels(device, "sum_patches", shape.input, shape.window,
                       count * shape.input.pixels(), patches, dx, mask,
                       finish_steps(gradients.accumulate, false, false, bool{mask}));
    });
  });
}

void require_convolution(std::string_view op, const Convolution& shape, const Tensor& x,
                         const Tensor& weights, const Tensor& scratch) {
  require_room(op, "the scratch", scratch, convolution_scratch(shape, x.rows()));
  require(x.rows() > 0, "{}: there are no images", op);
  require_dense(op, "x", x, x.rows(), shape.input.size());
  require_dense(op, "the weight matrix", weights, shape.weight_rows(), shape.filters);
}

}  // namespace

u64 convolution_scratch(const Convolution& shape, u64 images) {
  require_window("convolve", shape.input, shape.window);
  const u64 pixels = shape.output().pixels();
  require(shape.filters > 0, "convolve: it needs at least one filter");
  require(std::max<u64>(shape.filters, shape.weight_rows()) <= kMaxDimension / pixels,
          "convolve: {} windows of {} elements and {} filters make over 2^31 elements an image",
          pixels, shape.weight_rows(), shape.filters);
  return std::max({patched_images(shape, images) * patch_elements(shape),
                   gpu_form::convolution_scratch(shape, images),
                   column_sums_scratch(checked_product(images, pixels), shape.filters),
                   cpu::ConvolutionPlan(shape, images).scratch()});
}

void convolve(Device& device, const Convolution& shape, const Tensor& x, const Tensor& weights,
              const Tensor& bias, bool relu, const Tensor& y, const Tensor& scratch) {
  constexpr std::string_view op = "convolve";
  require_convolution(op, shape, x, weights, scratch);
  if (bias) require_shape(op, "the bias", bias, 1, shape.filters);
  require_dense(op, "y", y, x.rows(), shape.output().size());
  if (device.host()) {
    const cpu::ConvolutionPlan plan(shape, x.rows());
    return profiled(device, op_event(op, plan.flops(), x.size() + weights.size() + y.size()),
                    [&] { cpu::convolve(device, plan, x, weights, bias, relu, y, scratch); });
  }
  if (device.info().takes_gpu_forms()) {
    const u64 flops = 2 * y.size() * weights.rows();
    return profiled(device, op_event(op, flops, x.size() + weights.size() + y.size()),
                    [&] { gpu_form::convolve(device, shape, x, weights, bias, relu, y); });
  }
  for_patches(device, shape, x, scratch, [&](u64 first, u64 count, const Tensor& patches) {
    matmul(device, patches, weights, as_pixels(shape, y, first, count),
           {.bias = bias, .relu = relu});
  });
}

void convolve_backward(Device& device, const Convolution& shape, const Tensor& x,
                       const Tensor& weights, const Tensor& dy,
                       const ConvolutionGradients& gradients, const Tensor& scratch) {
  constexpr std::string_view op = "convolve_backward";
  require_convolution(op, shape, x, weights, scratch);
  require_dense(op, "dy", dy, x.rows(), shape.output().size());
  require_dense(op, "the weight gradient", gradients.weights, weights.rows(), weights.columns());
  require_shape(op, "the bias gradient", gradients.bias, 1, shape.filters);
  if (gradients.input) require_dense(op, "dx", gradients.input, x.rows(), x.columns());
  if (gradients.mask) require_dense(op, "the mask", gradients.mask, x.rows(), x.columns());
  if (!device.host()) {
    column_sums(device, as_pixels(shape, dy, 0, dy.rows()), gradients.bias, scratch);
    return (device.info().takes_gpu_forms() ? gpu_form::convolve_backward : backward_on_patches)(
        device, shape, x, weights, dy, gradients, scratch);
  }
  const cpu::ConvolutionPlan plan(shape, x.rows());
  const u64 elements = x.size() + 2 * weights.size() + dy.size() + gradients.input.size();
  profiled(device,
           op_event("convolve backward", plan.flops() * (gradients.input ? 2 : 1), elements),
           [&] { cpu::convolve_backward(device, plan, x, weights, dy, gradients, scratch); });
}

}  // namespace weft
