#include "weft/ops/image/max_pool_cpu.h"

#include <limits>

#include "weft/ops/image/window_walk.h"
#include "weft/runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/ops/image/max_pool_cpu.cpp"
#include <hwy/foreach_target.h>

#include "weft/ops/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {
namespace {

/// Calls body(the pixel's first element, its place in the window) for each pixel of a window.
template <class Body>
HWY_INLINE void for_taps(const MaxPool& shape, ClippedWindow window, const Body& body) {
  for (u32 i = 0; i < window.lines; ++i) {
    for (u32 j = 0; j < window.columns; ++j) {
      body((window.pixel + u64{i} * shape.input.width + j) * shape.input.channels,
           static_cast<float>(window.tap + i * shape.window.size + j));
    }
  }
}

void pool_image(MaxPool shape, const float* x, float* y, float* choices) {
  const u64 channels = shape.input.channels;
  const u64 size = shape.output().size();
  WindowWalk walk(shape.input, shape.window, 0);
  for (u64 at = 0; at < size; at += channels) {
    const ClippedWindow window = walk.next();
    for_vectors(channels, [&](auto d, u64 c) WEFT_VECTOR {
      auto best = hn::Set(d, -std::numeric_limits<float>::infinity());
      auto choice = hn::Set(d, static_cast<float>(window.tap));
      for_taps(shape, window, [&](u64 pixel, float tap) WEFT_VECTOR {
        const auto value = hn::LoadU(d, x + pixel + c);
        const auto wins = hn::Or(hn::Gt(value, best), hn::IsNaN(value));
        best = hn::IfThenElse(wins, value, best);
        choice = hn::IfThenElse(wins, hn::Set(d, tap), choice);
      });
      hn::StoreU(best, d, y + at + c);
      hn::StoreU(choice, d, choices + at + c);
    });
  }
}

void unpool_image(MaxPool shape, const float* choices, const float* dy, const float* mask,
                  float* dx) {
  const u64 channels = shape.input.channels;
  const u64 size = shape.output().size();
  WindowWalk walk(shape.input, shape.window, 0);
  for (u64 at = 0; at < size; at += channels) {
    const ClippedWindow window = walk.next();
    for_vectors(channels, [&](auto d, u64 c) WEFT_VECTOR {
      const auto choice = hn::LoadU(d, choices + at + c);
      auto share = hn::LoadU(d, dy + at + c);
      if (mask) share = hn::IfThenElseZero(hn::Gt(hn::LoadU(d, mask + at + c), hn::Zero(d)), share);
      for_taps(shape, window, [&](u64 pixel, float tap) WEFT_VECTOR {
        const auto chosen = hn::IfThenElseZero(hn::Eq(choice, hn::Set(d, tap)), share);
        hn::StoreU(hn::LoadU(d, dx + pixel + c) + chosen, d, dx + pixel + c);
      });
    });
  }
}

void pool_images(Threads& threads, const MaxPool& shape, const Tensor& x, const Tensor& y,
                 const Tensor& choices) {
  for_rows(threads, x.rows(), x.columns(), [&](u64 image) WEFT_VECTOR {
    pool_image(shape, Rows(x)[image], Rows(y)[image], Rows(choices)[image]);
  });
}

void unpool_images(Threads& threads, const MaxPool& shape, const Tensor& choices, const Tensor& dy,
                   const Tensor& mask, const Tensor& dx, bool accumulate) {
  for_rows(threads, dx.rows(), dx.columns(), [&](u64 image) WEFT_VECTOR {
    if (!accumulate) std::fill_n(Rows(dx)[image], dx.columns(), 0.0F);
    unpool_image(shape, Rows(choices)[image], Rows(dy)[image], mask ? Rows(mask)[image] : nullptr,
                 Rows(dx)[image]);
  });
}

}  // namespace
}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::cpu {

HWY_EXPORT(pool_images);
HWY_EXPORT(unpool_images);

void max_pool(Threads& threads, const MaxPool& shape, const Tensor& x, const Tensor& y,
              const Tensor& choices) {
  HWY_DYNAMIC_DISPATCH(pool_images)(threads, shape, x, y, choices);
}

void max_pool_backward(Threads& threads, const MaxPool& shape, const Tensor& choices,
                       const Tensor& dy, const Tensor& mask, const Tensor& dx, bool accumulate) {
  HWY_DYNAMIC_DISPATCH(unpool_images)(threads, shape, choices, dy, mask, dx, accumulate);
}

}  // namespace weft::cpu
#endif
