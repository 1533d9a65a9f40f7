// Winograd's form where it applies. Otherwise products on patches, which are made a few at a time
// so that they never leave the cache.
#include "weft/ops/image/convolution_cpu.h"

#include <limits>

#include "weft/ops/image/window_walk.h"
#include "weft/runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/ops/image/convolution_cpu.cpp"
#include <hwy/foreach_target.h>

#include "weft/ops/image/winograd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {
namespace {

u64 patches_in_block(const Convolution& shape) {
  constexpr u64 kCachedFloats = 32 * 1024;
  constexpr u64 kUnit = 48;
  return round_up(ceil_div(kCachedFloats, shape.weight_rows() + shape.filters), kUnit);
}

/// Calls body(offset in the patches, offset in the images, floats) for each line of some windows.
template <class Body>
HWY_INLINE void for_window_lines(const Convolution shape, u64 first, u64 count, const Body& body) {
  const u64 channels = shape.input.channels;
  WindowWalk walk(shape.input, shape.window, first);
  for (u64 patch = 0; patch < count; ++patch) {
    const ClippedWindow window = walk.next();
    u64 in_patches = patch * shape.weight_rows() + window.tap * channels;
    u64 in_images = window.pixel * channels;
    for (u32 line = 0; line < window.lines; ++line) {
      body(in_patches, in_images, window.columns * channels);
      in_patches += shape.window.size * channels;
      in_images += shape.input.width * channels;
    }
  }
}

/// Valid until this thread's next call.
float* gather_patches(const Convolution& shape, const float* x, u64 first, u64 count) {
  thread_local Scratch memory;
  float* const patches = memory.floats(patches_in_block(shape) * shape.weight_rows());
  if (shape.window.padding > 0) std::fill_n(patches, count * shape.weight_rows(), 0.0F);
  for_window_lines(shape, first, count, [&](u64 to, u64 from, u64 width) WEFT_VECTOR {
    copy_row(x + from, width, patches + to);
  });
  return patches;
}

HWY_NOINLINE void add_floats(const float* source, u64 count, float* target) {
  for_vectors(count, [&](auto d, u64 j) WEFT_VECTOR {
    hn::StoreU(hn::LoadU(d, source + j) + hn::LoadU(d, target + j), d, target + j);
  });
}

void convolve_images(Device& device, const ConvolutionPlan& plan, const Tensor& x,
                     const Tensor& weights, const Tensor& bias, bool relu, const Tensor& y,
                     const Tensor& scratch) {
  const Convolution& shape = plan.shape;
  Threads& threads = device.threads();
  if (plan.winograd) {
    const winograd::Planes transformed =
        winograd::transform_weights(threads, plan, weights.host_data(), false, scratch.host_data());
    const auto block = [&](u64 begin, u64 end) HWY_ATTR {
      winograd::Worker(plan, transformed)
          .forward(begin, end - begin, x.host_data(), bias.host_data(), relu, y.host_data());
    };
    return threads.run_ranges(plan.images * plan.tiles(), winograd::Worker::tiles_in_block(plan),
                              block);
  }
  const auto block = [&](u64 begin, u64 end) HWY_ATTR {
    device.host()->gemm_in_task(
        {.m = end - begin,
         .n = shape.filters,
         .k = shape.weight_rows(),
         .a = {gather_patches(shape, x.host_data(), begin, end - begin), shape.weight_rows()},
         .b = {weights.host_data(), shape.filters},
         .c = y.host_data() + begin * shape.filters,
         .c_stride = shape.filters,
         .bias = bias.host_data(),
         .relu = relu});
  };
  threads.run_ranges(plan.images * shape.output().pixels(), patches_in_block(shape), block);
}

/// The backward pass of any chunk of images.
struct BackwardPass {
  Host* host;
  const ConvolutionPlan* plan;
  float* x;
  const float* weights;
  winograd::Planes transformed;
  float* dy;
  float* dx;
  bool accumulate;
  const float* mask;

  /// `partial` receives the chunk's weight gradient, and a last row for the bias.
  void run_chunk(u64 begin, u64 end, float* partial) const {
    const Convolution& shape = plan->shape;
    const u64 input_size = shape.input.size();
    float* const bias_gradient = partial + shape.weight_rows() * shape.filters;
    std::fill_n(bias_gradient, shape.filters, 0.0F);
    for (u64 first = begin; first < end; first += plan->run) {
      const u64 last = std::min(end, first + plan->run);
      if (dx && !accumulate) std::fill(dx + first * input_size, dx + last * input_size, 0.0F);
      if (plan->winograd) {
        run_tiles(first * plan->tiles(), last * plan->tiles(), bias_gradient, first > begin);
      } else {
        const u64 pixels = shape.output().pixels();
        run_patches(first * pixels, last * pixels, partial, first > begin);
      }
      if (dx && mask) apply_mask(first * input_size, (last - first) * input_size);
    }
    if (!plan->winograd) return;
    winograd::finish_weight_gradient(*plan, winograd::weight_gradient_planes(*plan), partial);
  }

  void run_tiles(u64 begin, u64 end, float* db, bool adds) const {
    const winograd::Worker worker(*plan, transformed);
    const u64 block = winograd::Worker::tiles_in_block(*plan);
    for (u64 first = begin; first < end; first += block) {
      worker.backward(first, std::min(block, end - first), x, dy, dx, db,
                      winograd::weight_gradient_planes(*plan), adds || first > begin);
    }
  }

  void run_patches(u64 begin, u64 end, float* dw, bool adds) const {
    const Convolution& shape = plan->shape;
    const u64 depth = shape.weight_rows();
    const u64 filters = shape.filters;
    for (u64 first = begin; first < end; first += patches_in_block(shape)) {
      const u64 count = std::min(patches_in_block(shape), end - first);
      float* const patches = gather_patches(shape, x, first, count);
      const HostMatrix above{dy + first * filters, filters};
      host->gemm_in_task(
          {depth, filters, count, {patches, 1, depth}, above, dw, filters, adds || first > begin});
      for_sums(filters, [&](auto sums) WEFT_VECTOR {
        for (u64 i = 0; i < count; ++i) sums.add(above.at(i, 0).data);
        sums.add(dw + depth * filters);
        sums.store(dw + depth * filters);
      });
      if (!dx) continue;
      host->gemm_in_task({count, depth, filters, above, {weights, 1, filters}, patches, depth});
      for_window_lines(shape, first, count, [&](u64 from, u64 to, u64 width) WEFT_VECTOR {
        add_floats(patches + from, width, dx + to);
      });
    }
  }

  void apply_mask(u64 first, u64 count) const {
    const float* const gates = mask + first;
    float* const values = dx + first;
    for_vectors(count, [&](auto d, u64 j) WEFT_VECTOR {
      const auto open = hn::Gt(hn::LoadU(d, gates + j), hn::Zero(d));
      hn::StoreU(hn::IfThenElseZero(open, hn::LoadU(d, values + j)), d, values + j);
    });
  }
};

void convolve_images_backward(Device& device, const ConvolutionPlan& plan, const Tensor& x,
                              const Tensor& weights, const Tensor& dy,
                              const ConvolutionGradients& gradients, const Tensor& scratch) {
  Threads& threads = device.threads();
  BackwardPass pass{.host = device.host(),
                    .plan = &plan,
                    .x = x.host_data(),
                    .weights = weights.host_data(),
                    .transformed = {},
                    .dy = dy.host_data(),
                    .dx = gradients.input.host_data(),
                    .accumulate = gradients.accumulate,
                    .mask = gradients.mask.host_data()};
  if (plan.winograd && pass.dx) {
    pass.transformed =
        winograd::transform_weights(threads, plan, pass.weights, true, scratch.host_data());
  }
  float* const partials = scratch.host_data() + plan.transformed_size();
  const u64 chunk = round_up(ceil_div(plan.images, plan.most_chunks), plan.run);
  threads.run_ranges(plan.images, chunk, [&](u64 begin, u64 end) HWY_ATTR {
    pass.run_chunk(begin, end, partials + begin / chunk * plan.partial_size());
  });

  const u64 chunks = ceil_div(plan.images, chunk);
  const u64 filters = plan.shape.filters;
  for_rows(threads, weights.rows() + 1, chunks * filters, [&](u64 row) WEFT_VECTOR {
    sum_strided_rows(partials + row * filters, chunks, plan.partial_size(), filters,
                     row < weights.rows() ? gradients.weights.host_data() + row * filters
                                          : gradients.bias.host_data());
  });
}

}  // namespace
}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::cpu {

HWY_EXPORT(convolve_images);
HWY_EXPORT(convolve_images_backward);

void convolve(Device& device, const ConvolutionPlan& plan, const Tensor& x, const Tensor& weights,
              const Tensor& bias, bool relu, const Tensor& y, const Tensor& scratch) {
  HWY_DYNAMIC_DISPATCH(convolve_images)(device, plan, x, weights, bias, relu, y, scratch);
}

void convolve_backward(Device& device, const ConvolutionPlan& plan, const Tensor& x,
                       const Tensor& weights, const Tensor& dy,
                       const ConvolutionGradients& gradients, const Tensor& scratch) {
  HWY_DYNAMIC_DISPATCH(convolve_images_backward)(device, plan, x, weights, dy, gradients, scratch);
}

}  // namespace weft::cpu
#endif
