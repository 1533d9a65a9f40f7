// Highway includes this once for each instruction set.
#if defined(WEFT_OPS_EXPONENTIAL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_OPS_EXPONENTIAL_INL_H
#undef WEFT_OPS_EXPONENTIAL_INL_H
#else
#define WEFT_OPS_EXPONENTIAL_INL_H
#endif

#include "weft/ops/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

/// 2^x to about 3e-6, for |x| < 126. With no range to check, it is half the work of hn::Exp.
template <class D>
HWY_INLINE hn::Vec<D> power_of_two(D d, hn::Vec<D> x) {
  const hn::RebindToSigned<D> di;
  // The sum rounds x to a whole number, and has that in its low bits.
  const auto rounder = hn::Set(d, 0x1.8p23F);
  const auto whole = x + rounder;
  const auto part = x - (whole - rounder);
  auto series = hn::Set(d, 1.3333558e-3F);
  for (const float term : {9.6181291e-3F, 5.5504109e-2F, 0.24022651F, 0.69314718F, 1.0F})
    series = hn::MulAdd(series, part, hn::Set(d, term));
  return series * hn::BitCast(d, hn::ShiftLeft<23>(hn::BitCast(di, whole) + hn::Set(di, 127)));
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
