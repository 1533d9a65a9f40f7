#include "weft/ops/embedding/row_codec_cpu.h"

#include "weft/runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/ops/embedding/row_codec_cpu.cpp"
#include <hwy/foreach_target.h>

#include "weft/ops/embedding/row_codec-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

void run_decode(const Fp16* elements, u64 count, float* values) {
  decode_row(elements, 1, count, values);
}

bool run_encode(const float* values, u64 count, Fp16* elements) {
  bool fits = true;
  for_vectors(count, [&](auto d, u64 j) WEFT_VECTOR {
    const auto value = hn::LoadU(d, values + j);
    fits &= hn::AllTrue(d, hn::Le(hn::Abs(value), hn::Set(d, kLargestFp16)));
    store_fp16(d, value, elements + j, [](auto du, auto bits) WEFT_VECTOR {
      return hn::Set(du, 0xfff) + (hn::ShiftRight<13>(bits) & hn::Set(du, 1));
    });
  });
  return fits;
}

void run_average(const Fp16* weights, Fp16* average, u64 count, float kept, u32 key) {
  for_vectors(count, [&](auto d, u64 j) WEFT_VECTOR {
    const auto w = load_floats(d, weights + j);
    store_rounded(d, hn::MulAdd(hn::Set(d, kept), load_floats(d, average + j) - w, w), average, j,
                  key);
  });
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::cpu {

HWY_EXPORT(run_decode);
HWY_EXPORT(run_encode);
HWY_EXPORT(run_average);

void decode_fp16(const void* elements, std::span<float> values) {
  HWY_DYNAMIC_DISPATCH(run_decode)
  (static_cast<const Fp16*>(elements), values.size(), values.data());
}

bool encode_fp16(std::span<const float> values, void* elements) {
  return HWY_DYNAMIC_DISPATCH(run_encode)(values.data(), values.size(),
                                          static_cast<Fp16*>(elements));
}

void move_fp16_average(Threads& threads, const Tensor& weights, const Tensor& average, float share,
                       u32 step) {
  constexpr u64 kWeightsInTask = 16384;
  threads.run_ranges(weights.size(), kWeightsInTask, [&](u64 begin, u64 end) {
    const u32 key = average_key(step) + static_cast<u32>(begin) * kRoundingGap;
    const auto run = HWY_DYNAMIC_DISPATCH(run_average);
    run(weights.host_data<Fp16>() + begin, average.host_data<Fp16>() + begin, end - begin,
        1 - share, key);
  });
}

}  // namespace weft::cpu
#endif
