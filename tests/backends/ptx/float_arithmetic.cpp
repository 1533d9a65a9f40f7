// Arithmetic in FP32. An .approx instruction is computed to the last bit, which a card's is not.
#include <cfenv>
#include <cfloat>
#include <cmath>

#include "weft/tests/backends/ptx/lanewise.h"

namespace weft::ptx {
namespace {

template <int mode, Handler to_nearest>
void run_rounding(const Instruction& instruction, const Warp& warp, Lanes lanes) {
  // Called through a pointer, so that the compiler moves no arithmetic out of the mode.
  const volatile Handler run = to_nearest;
  std::fesetround(mode);
  run(instruction, warp, lanes);
  std::fesetround(FE_TONEAREST);
}

/// Defines NAME.rn.TYPES, and the same with each other rounding mode.
template <class Function>
void define_rounded(InstructionSet& set, const std::string& name, const std::string& types,
                    Function) {
  using Nearest = Lanewise<Function>;
  const auto define = [&](const char* mode, Handler run) {
    set.emplace(name + mode + types, Definition{run, Nearest::kOperands});
  };
  define("", Nearest::run);
  define(".rn", Nearest::run);
  define(".rz", run_rounding<FE_TOWARDZERO, Nearest::run>);
  define(".rm", run_rounding<FE_DOWNWARD, Nearest::run>);
  define(".rp", run_rounding<FE_UPWARD, Nearest::run>);
}

float flushed(float value) {
  return std::abs(value) < FLT_MIN ? std::copysign(0.0F, value) : value;
}

/// Toward zero, saturating, and 0 for a NaN.
template <class Integer>
Integer truncated(float value) {
  using Limits = std::numeric_limits<Integer>;
  if (std::isnan(value)) return 0;
  if (value <= static_cast<float>(Limits::min())) return Limits::min();
  return value >= static_cast<float>(Limits::max()) ? Limits::max() : static_cast<Integer>(value);
}

template <class Integer>
void define_conversions_with(InstructionSet& set, const std::string& type) {
  define_rounded(set, "cvt", ".f32" + type, [](Integer a) { return static_cast<float>(a); });
  define_lanewise(set, "cvt.rzi" + type + ".f32", [](float a) { return truncated<Integer>(a); });
}

/// A comparison that ends in "u" also holds where an operand is a NaN.
void define_comparisons(InstructionSet& set) {
  define_lanewise(set, "setp.eq.f32", [](float a, float b) { return a == b; });
  define_lanewise(set, "setp.ne.f32", [](float a, float b) { return a < b || a > b; });
  define_lanewise(set, "setp.lt.f32", [](float a, float b) { return a < b; });
  define_lanewise(set, "setp.le.f32", [](float a, float b) { return a <= b; });
  define_lanewise(set, "setp.gt.f32", [](float a, float b) { return a > b; });
  define_lanewise(set, "setp.ge.f32", [](float a, float b) { return a >= b; });
  define_lanewise(set, "setp.equ.f32", [](float a, float b) { return !(a < b || a > b); });
  define_lanewise(set, "setp.neu.f32", [](float a, float b) { return a != b; });
  define_lanewise(set, "setp.ltu.f32", [](float a, float b) { return !(a >= b); });
  define_lanewise(set, "setp.leu.f32", [](float a, float b) { return !(a > b); });
  define_lanewise(set, "setp.gtu.f32", [](float a, float b) { return !(a <= b); });
  define_lanewise(set, "setp.geu.f32", [](float a, float b) { return !(a < b); });
  define_lanewise(set, "setp.nan.f32", [](float a, float b) { return std::isunordered(a, b); });
  define_lanewise(set, "setp.num.f32", [](float a, float b) { return !std::isunordered(a, b); });
}

}  // namespace

float from_fp16(u32 bits) {
  const u32 magnitude = (bits & 0x7fff) << 13;
  const float value = (bits & 0x7c00) == 0x7c00 ? std::bit_cast<float>(magnitude | 0x7f800000)
                                                : std::bit_cast<float>(magnitude) * 0x1p112F;
  return (bits & 0x8000) != 0 ? -value : value;
}

void define_float_arithmetic(InstructionSet& set) {
  define_lanewise(set, "mov.f32", [](u32 a) { return a; });
  define_lanewise(set, "selp.f32", [](u32 a, u32 b, u32 first) { return first != 0 ? a : b; });
  define_rounded(set, "add", ".f32", [](float a, float b) { return a + b; });
  define_rounded(set, "sub", ".f32", [](float a, float b) { return a - b; });
  define_rounded(set, "mul", ".f32", [](float a, float b) { return a * b; });
  define_rounded(set, "div", ".f32", [](float a, float b) { return a / b; });
  define_rounded(set, "fma", ".f32", [](float a, float b, float c) { return std::fma(a, b, c); });
  define_rounded(set, "rcp", ".f32", [](float a) { return 1 / a; });
  define_rounded(set, "sqrt", ".f32", [](float a) { return std::sqrt(a); });
  define_lanewise(set, "neg.f32", [](float a) { return -a; });
  define_lanewise(set, "abs.f32", [](float a) { return std::abs(a); });
  define_lanewise(set, "min.f32", [](float a, float b) { return std::isnan(a) || b < a ? b : a; });
  define_lanewise(set, "max.f32", [](float a, float b) { return std::isnan(a) || b > a ? b : a; });
  define_lanewise(set, "rsqrt.approx.f32", [](float a) { return 1 / std::sqrt(a); });
  define_lanewise(set, "ex2.approx.ftz.f32", [](float a) { return flushed(std::exp2(a)); });
  define_lanewise(set, "cvt.sat.f32.f32", [](float a) { return a > 1 ? 1 : a > 0 ? a : 0; });
  define_lanewise(set, "cvt.f32.f16", [](u32 bits) { return from_fp16(bits); });
  define_conversions_with<std::int16_t>(set, ".s16");
  define_conversions_with<std::uint16_t>(set, ".u16");
  define_conversions_with<std::int32_t>(set, ".s32");
  define_conversions_with<u32>(set, ".u32");
  define_conversions_with<std::int64_t>(set, ".s64");
  define_conversions_with<u64>(set, ".u64");
  define_comparisons(set);
}

}  // namespace weft::ptx
