#include "weft/ops/elementwise/elementwise_cpu.h"

#include "weft/runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/ops/elementwise/elementwise_cpu.cpp"
#include <hwy/foreach_target.h>

#include "weft/ops/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

/// Calls body(tag, row, column) to cover `shape`. Long rows are shared among threads too.
template <class Body>
void for_elements(Threads& threads, const Tensor& shape, const Body& body) {
  const u64 columns = shape.columns();
  const auto run = [&](u64 row, u64 first, u64 count) WEFT_VECTOR {
    for_vectors(count, [&](auto d, u64 j) WEFT_VECTOR { body(d, row, first + j); });
  };
  if (columns <= kElementsInTask) {
    return for_rows(threads, shape.rows(), columns,
                    [&](u64 row) WEFT_VECTOR { run(row, 0, columns); });
  }
  const u64 pieces = ceil_div(columns, kElementsInTask);
  threads.run(shape.rows() * pieces, [&](u64 task) HWY_ATTR {
    const u64 first = task % pieces * kElementsInTask;
    run(task / pieces, first, std::min(kElementsInTask, columns - first));
  });
}

void run_scale_add(Threads& threads, float a, const Tensor& x, float b, const Tensor& y) {
  for_elements(threads, y, [=, in = Rows(x), out = Rows(y)](auto d, u64 i, u64 j) WEFT_VECTOR {
    auto value = hn::Set(d, a) * hn::LoadU(d, in[i] + j);
    if (b != 0) value = hn::MulAdd(hn::Set(d, b), hn::LoadU(d, out[i] + j), value);
    hn::StoreU(value, d, out[i] + j);
  });
}

void run_multiply_add(Threads& threads, const Tensor& a, const Tensor& b, const Tensor& addend,
                      const Tensor& y) {
  const Rows left(a);
  const Rows right(b);
  const Rows extra(addend);
  const Rows out(y);
  for_elements(threads, y, [=](auto d, u64 i, u64 j) WEFT_VECTOR {
    const auto base = extra.data ? hn::LoadU(d, extra[i] + j) : hn::Zero(d);
    hn::StoreU(hn::MulAdd(hn::LoadU(d, left[i] + j), hn::LoadU(d, right[i] + j), base), d,
               out[i] + j);
  });
}

void run_relu_backward(Threads& threads, const Tensor& output, const Tensor& gradient) {
  const Rows gate(output);
  const Rows out(gradient);
  for_elements(threads, gradient, [=](auto d, u64 i, u64 j) WEFT_VECTOR {
    const auto open = hn::Gt(hn::LoadU(d, gate[i] + j), hn::Zero(d));
    hn::StoreU(hn::IfThenElseZero(open, hn::LoadU(d, out[i] + j)), d, out[i] + j);
  });
}

void run_dropout(Threads& threads, const Tensor& x, const Tensor& y, float rate, u32 seed,
                 const Tensor& control) {
  const DropoutControl step = *reinterpret_cast<const DropoutControl*>(control.host_data<u32>());
  const auto threshold = static_cast<std::int32_t>(dropout_threshold(rate));
  const float scale = 1 / (1 - rate);
  const u64 columns = x.columns();
  for_rows(threads, x.rows(), columns, [=, in = Rows(x), out = Rows(y)](u64 i) WEFT_VECTOR {
    const u32 key = dropout_row_key(seed, step, static_cast<u32>(i));
    for_vectors(columns, [&](auto d, u64 j) WEFT_VECTOR {
      const hn::RebindToUnsigned<decltype(d)> du;
      const hn::RebindToSigned<decltype(d)> di;
      // mix32, in each lane.
      auto bits = hn::Iota(du, 0) * hn::Set(du, kDropoutColumnGap) +
                  hn::Set(du, key + static_cast<u32>(j) * kDropoutColumnGap);
      bits = hn::Xor(bits, hn::ShiftRight<16>(bits)) * hn::Set(du, 0x7feb352dU);
      bits = hn::Xor(bits, hn::ShiftRight<15>(bits)) * hn::Set(du, 0x846ca68bU);
      bits = hn::ShiftRight<8>(hn::Xor(bits, hn::ShiftRight<16>(bits)));
      const auto dropped = hn::RebindMask(d, hn::Lt(hn::BitCast(di, bits), hn::Set(di, threshold)));
      hn::StoreU(hn::IfThenZeroElse(dropped, hn::LoadU(d, in[i] + j) * hn::Set(d, scale)), d,
                 out[i] + j);
    });
  });
}

void run_piecewise_linear(Threads& threads, const Tensor& x, const Tensor& y) {
  const u64 columns = x.columns();
  const u64 pieces = y.columns() / columns;
  const float half_of_pieces = static_cast<float>(pieces) / 2;
  for_rows(threads, x.rows(), y.columns(), [=, in = Rows(x), out = Rows(y)](u64 i) WEFT_VECTOR {
    const float* const numbers = in[i];
    float* const ramps = out[i];
    for_vectors(pieces, [&](auto d, u64 p) WEFT_VECTOR {
      const auto starts = hn::Iota(d, 0) + hn::Set(d, static_cast<float>(static_cast<u32>(p)));
      for (u64 c = 0; c < columns; ++c) {
        const auto ramp = hn::Set(d, (numbers[c] + 1) * half_of_pieces) - starts;
        hn::StoreU(hn::Clamp(ramp, hn::Zero(d), hn::Set(d, 1)) - hn::Set(d, 0.5F), d,
                   ramps + c * pieces + p);
      }
    });
  });
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::cpu {

HWY_EXPORT(run_scale_add);
HWY_EXPORT(run_multiply_add);
HWY_EXPORT(run_relu_backward);
HWY_EXPORT(run_dropout);
HWY_EXPORT(run_piecewise_linear);

void scale_add(Threads& threads, float a, const Tensor& x, float b, const Tensor& y) {
  HWY_DYNAMIC_DISPATCH(run_scale_add)(threads, a, x, b, y);
}

void multiply_add(Threads& threads, const Tensor& a, const Tensor& b, const Tensor& addend,
                  const Tensor& y) {
  HWY_DYNAMIC_DISPATCH(run_multiply_add)(threads, a, b, addend, y);
}

void relu_backward(Threads& threads, const Tensor& output, const Tensor& gradient) {
  HWY_DYNAMIC_DISPATCH(run_relu_backward)(threads, output, gradient);
}

void dropout(Threads& threads, const Tensor& x, const Tensor& y, float rate, u32 seed,
             const Tensor& control) {
  HWY_DYNAMIC_DISPATCH(run_dropout)(threads, x, y, rate, seed, control);
}

void piecewise_linear(Threads& threads, const Tensor& x, const Tensor& y) {
  HWY_DYNAMIC_DISPATCH(run_piecewise_linear)(threads, x, y);
}

}  // namespace weft::cpu
#endif
