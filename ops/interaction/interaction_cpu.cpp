#include "weft/ops/interaction/interaction_cpu.h"

#include "weft/runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/ops/interaction/interaction_cpu.cpp"
#include <hwy/foreach_target.h>

#include "weft/ops/rows-inl.h"
#include "weft/runtime/host.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

void run_pair_products(Threads& threads, const Tensor& x, u32 width, const Tensor& y) {
  const u64 columns = x.columns();
  for_rows(threads, x.rows(), columns, [=, in = Rows(x), out = Rows(y)](u64 i) WEFT_VECTOR {
    for_vectors(width, [&](auto d, u64 j) WEFT_VECTOR {
      auto before = hn::Zero(d);
      auto pairs = hn::Zero(d);
      for (u64 at = j; at < columns; at += width) {
        const auto value = hn::LoadU(d, in[i] + at);
        pairs = hn::MulAdd(before, value, pairs);
        before += value;
      }
      hn::StoreU(pairs, d, out[i] + j);
    });
  });
}

void run_pair_products_backward(Threads& threads, const Tensor& x, u32 width,
                                const Tensor& y_gradient, const Tensor& x_gradient,
                                bool accumulate) {
  const u64 columns = x.columns();
  const Rows in(x);
  const Rows above(y_gradient);
  const Rows out(x_gradient);
  for_rows(threads, x.rows(), columns, [=](u64 i) WEFT_VECTOR {
    for_vectors(width, [&](auto d, u64 j) WEFT_VECTOR {
      auto total = hn::Zero(d);
      for (u64 at = j; at < columns; at += width) total += hn::LoadU(d, in[i] + at);
      const auto gradient = hn::LoadU(d, above[i] + j);
      for (u64 at = j; at < columns; at += width) {
        const auto old = accumulate ? hn::LoadU(d, out[i] + at) : hn::Zero(d);
        hn::StoreU(hn::MulAdd(gradient, total - hn::LoadU(d, in[i] + at), old), d, out[i] + at);
      }
    });
  });
}

/// The products of one sample are a small matrix product, of which the lower triangle is kept.
void run_pair_dots(Device& device, const Tensor& x, u32 width, const Tensor& y) {
  const u64 count = x.columns() / width;
  const u64 pitch = round_up(count, kFloatsInLine);
  Host& host = *device.host();
  const Rows in(x);
  const Rows out(y);
  for_rows(device.threads(), x.rows(), x.columns(), [&](u64 i) WEFT_VECTOR {
    thread_local Scratch memory;
    float* const dots = memory.floats(count * pitch);
    const HostMatrix vectors{in[i], width, 1};
    if (i + 1 < x.rows()) prefetch(in[i + 1], x.columns());
    // In bands, so that most of the upper triangle is never computed. Whole tiles are the fastest,
    // so a band's columns are rounded up where there are vectors to spare.
    constexpr u64 kBand = 12;
    for (u64 first = 1; first < count; first += kBand) {
      const u64 rows = std::min(kBand, count - first);
      host.gemm_in_task({.m = rows,
                         .n = std::min(round_up(first + rows - 1, 4), count),
                         .k = width,
                         .a = vectors.at(first, 0),
                         .b = vectors.transposed(),
                         .c = dots + first * pitch,
                         .c_stride = pitch,
                         .keeps_fp32 = true});
    }
    for (u64 a = 1; a < count; ++a) copy_row(dots + a * pitch, a, out[i] + a * (a - 1) / 2);
  });
}

void run_pair_dots_backward(Device& device, const Tensor& x, u32 width, const Tensor& y_gradient,
                            const Tensor& x_gradient, bool accumulate) {
  const u64 count = x.columns() / width;
  Host& host = *device.host();
  const Rows in(x);
  const Rows above(y_gradient);
  const Rows out(x_gradient);
  for_rows(device.threads(), x.rows(), x.columns(), [&](u64 i) WEFT_VECTOR {
    thread_local Scratch memory;
    float* const symmetric = memory.floats(count * count);
    if (i + 1 < x.rows()) prefetch(in[i + 1], x.columns());
    const float* gradient = above[i];
    for (u64 a = 0; a < count; ++a) {
      for (u64 b = 0; b < a; ++b) symmetric[a * count + b] = symmetric[b * count + a] = *gradient++;
      symmetric[a * count + a] = 0;
    }
    host.gemm_in_task({.m = count,
                       .n = width,
                       .k = count,
                       .a = {symmetric, count, 1},
                       .b = {in[i], width, 1},
                       .c = out[i],
                       .c_stride = width,
                       .accumulate = accumulate,
                       .keeps_fp32 = true});
  });
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::cpu {

HWY_EXPORT(run_pair_products);
HWY_EXPORT(run_pair_products_backward);
HWY_EXPORT(run_pair_dots);
HWY_EXPORT(run_pair_dots_backward);

void pair_products(Device& device, const Tensor& x, u32 width, const Tensor& y) {
  HWY_DYNAMIC_DISPATCH(run_pair_products)(device.threads(), x, width, y);
}

void pair_products_backward(Device& device, const Tensor& x, u32 width, const Tensor& y_gradient,
                            const Tensor& x_gradient, bool accumulate) {
  HWY_DYNAMIC_DISPATCH(run_pair_products_backward)
  (device.threads(), x, width, y_gradient, x_gradient, accumulate);
}

void pair_dots(Device& device, const Tensor& x, u32 width, const Tensor& y) {
  HWY_DYNAMIC_DISPATCH(run_pair_dots)(device, x, width, y);
}

void pair_dots_backward(Device& device, const Tensor& x, u32 width, const Tensor& y_gradient,
                        const Tensor& x_gradient, bool accumulate) {
  HWY_DYNAMIC_DISPATCH(run_pair_dots_backward)
  (device, x, width, y_gradient, x_gradient, accumulate);
}

}  // namespace weft::cpu
#endif
