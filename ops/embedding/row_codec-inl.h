// The codecs of row_codec.h in vectors. Highway includes this once for each instruction set.
#if defined(WEFT_OPS_ROW_CODEC_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_OPS_ROW_CODEC_INL_H
#undef WEFT_OPS_ROW_CODEC_INL_H
#else
#define WEFT_OPS_ROW_CODEC_INL_H
#endif

#include "weft/ops/embedding/row_codec.h"
#include "weft/ops/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

/// Rows this narrow, as those of a wide term are, cost more in loops than in arithmetic.
constexpr u64 kNarrow = 4;

/// Calls body(width), with the width as a constant.
template <u64 kWidth = kNarrow, class Body>
HWY_INLINE void with_narrow_width(u64 width, const Body& body) {
  if constexpr (kWidth > 1) {
    if (width < kWidth) return with_narrow_width<kWidth - 1>(width, body);
  }
  body(std::integral_constant<u64, kWidth>());
}

/// Calls body(a value of the type's elements).
template <class Body>
HWY_INLINE void with_elements(ElementType type, const Body& body) {
  if (type == ElementType::fp32) return body(float{});
  if (type == ElementType::fp16) return body(Fp16{});
  body(std::int8_t{});
}

/// Only int8 has a `scale`.
template <class Element>
HWY_INLINE void decode_row(const Element* row, float scale, u64 width, float* values) {
  for_vectors(width, [&](auto d, u64 j) WEFT_VECTOR {
    auto value = load_floats(d, row + j);
    if constexpr (std::is_same_v<Element, std::int8_t>) value *= hn::Set(d, scale);
    hn::StoreU(value, d, values + j);
  });
}

/// Adds carry(tag, bits), of 13 bits, below the last that fp16 keeps, and cuts. What is left
/// converts exactly, and so alike on every processor. Returns false if a value is too large, and
/// stores the largest in its place.
template <class D, class Carry>
HWY_INLINE bool store_fp16(D d, hn::Vec<D> value, Fp16* target, const Carry& carry) {
  const hn::RebindToUnsigned<D> du;
  const hn::Rebind<Fp16, D> dh;
  const auto cut = [&](auto floats) WEFT_VECTOR {
    const auto bits = hn::BitCast(du, floats);
    return hn::BitCast(d, (bits + carry(du, bits)) & hn::Set(du, ~0x1fffU));
  };
  const auto largest = hn::Set(d, kLargestFp16);
  const auto least = hn::Set(d, kLeastNormalFp16);
  const auto size = hn::Abs(value);
  // One unsigned comparison finds both what is too small and what is too large.
  const auto above_least = hn::BitCast(du, size) - hn::BitCast(du, least);
  if (HWY_LIKELY(hn::AllFalse(
          du, hn::Gt(above_least, hn::BitCast(du, largest) - hn::BitCast(du, least))))) {
    hn::StoreU(hn::DemoteTo(dh, cut(value)), dh, target);
    return true;
  }
  const auto large = hn::Gt(size, largest);
  const auto shift = hn::IfThenElseZero(hn::Lt(size, least), least);
  const auto rounded = cut(hn::IfThenElse(large, largest, size + shift)) - shift;
  hn::StoreU(hn::DemoteTo(dh, hn::CopySignToAbs(rounded, value)), dh, target);
  return hn::AllFalse(d, large);
}

/// Rounds at random into a row from `column` on. `key` is the row's.
template <class D>
HWY_INLINE bool store_rounded(D d, hn::Vec<D> value, Fp16* row, u64 column, u32 key) {
  return store_fp16(d, value, row + column, [&](auto du, auto) WEFT_VECTOR {
    const auto lanes = hn::Iota(du, 0) * hn::Set(du, kRoundingGap);
    return hn::ShiftRight<19>(hn::Set(du, key + static_cast<u32>(column) * kRoundingGap) + lanes);
  });
}

/// Returns whether a value was too large.
HWY_INLINE bool round_row(const float* values, u64 width, u32 key, Fp16* row) {
  bool fits = true;
  for_vectors(width, [&](auto d, u64 j) WEFT_VECTOR {
    fits &= store_rounded(d, hn::LoadU(d, values + j), row, j, key);
  });
  return !fits;
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
