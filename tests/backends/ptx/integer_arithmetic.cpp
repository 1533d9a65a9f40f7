// Moves, logic and arithmetic on integers and bits. Signed sums wrap, by -fwrapv.
#include <algorithm>

#include "weft/tests/backends/ptx/lanewise.h"

namespace weft::ptx {
namespace {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using s8 = std::int8_t;
using s16 = std::int16_t;
using s32 = std::int32_t;
using s64 = std::int64_t;

template <class T>
constexpr u32 kBits = 8 * sizeof(T);

template <class T>
std::string suffix_of(const char* letter = std::is_signed_v<T> ? "s" : "u") {
  return std::string(".") + letter + std::to_string(kBits<T>);
}

template <class T>
T low_mask(u32 bits) {
  return bits >= kBits<T> ? ~T{0} : (T{1} << bits) - 1;
}

/// Those that are the same with and without a sign.
template <class T>
void define_signless(InstructionSet& set) {
  for (const char* letter : {"b", "u", "s"}) {
    const std::string type = suffix_of<T>(letter);
    define_lanewise(set, "mov" + type, [](T a) { return a; });
    define_lanewise(set, "selp" + type, [](T a, T b, u32 first) { return first != 0 ? a : b; });
    define_lanewise(set, "setp.eq" + type, [](T a, T b) { return a == b; });
    define_lanewise(set, "setp.ne" + type, [](T a, T b) { return a != b; });
    define_lanewise(set, "add" + type, [](T a, T b) -> T { return a + b; });
    define_lanewise(set, "sub" + type, [](T a, T b) -> T { return a - b; });
    define_lanewise(set, "neg" + type, [](T a) -> T { return -a; });
    define_lanewise(set, "mul.lo" + type, [](T a, T b) -> T { return a * b; });
    define_lanewise(set, "mad.lo" + type, [](T a, T b, T c) -> T { return a * b + c; });
  }
  const std::string type = suffix_of<T>("b");
  define_lanewise(set, "and" + type, [](T a, T b) -> T { return a & b; });
  define_lanewise(set, "or" + type, [](T a, T b) -> T { return a | b; });
  define_lanewise(set, "xor" + type, [](T a, T b) -> T { return a ^ b; });
  define_lanewise(set, "not" + type, [](T a) -> T { return ~a; });
  define_lanewise(set, "shl" + type, [](T a, u32 by) -> T { return by < kBits<T> ? a << by : 0; });
  define_lanewise(set, "clz" + type, [](T a) { return std::countl_zero(a); });
  define_lanewise(set, "popc" + type, [](T a) { return std::popcount(a); });
}

template <class T>
T shifted_right(T value, u32 by) {
  if constexpr (std::is_signed_v<T>) return value >> std::min(by, kBits<T> - 1);
  return by < kBits<T> ? value >> by : 0;
}

/// PTX leaves a division by zero unspecified. It and the one that overflows must not trap here.
template <class T>
bool divides(T dividend, T divisor) {
  return divisor != 0 &&
         !(std::is_signed_v<T> && dividend == std::numeric_limits<T>::min() && divisor == T(-1));
}

/// `Double` has twice the bits of `T`.
template <class T, class Double>
void define_signed_or_not(InstructionSet& set) {
  const std::string type = suffix_of<T>();
  define_lanewise(set, "setp.lt" + type, [](T a, T b) { return a < b; });
  define_lanewise(set, "setp.le" + type, [](T a, T b) { return a <= b; });
  define_lanewise(set, "setp.gt" + type, [](T a, T b) { return a > b; });
  define_lanewise(set, "setp.ge" + type, [](T a, T b) { return a >= b; });
  define_lanewise(set, "min" + type, [](T a, T b) { return a < b ? a : b; });
  define_lanewise(set, "max" + type, [](T a, T b) { return a < b ? b : a; });
  define_lanewise(set, "div" + type, [](T a, T b) -> T { return divides(a, b) ? a / b : a; });
  define_lanewise(set, "rem" + type, [](T a, T b) -> T { return divides(a, b) ? a % b : 0; });
  define_lanewise(set, "shr" + type, [](T a, u32 by) { return shifted_right(a, by); });
  define_lanewise(set, "mul.hi" + type, [](T a, T b) -> T { return Double{a} * b >> kBits<T>; });
  if constexpr (std::is_signed_v<T>) {
    define_lanewise(set, "abs" + type, [](T a) -> T { return a < 0 ? -a : a; });
  } else {
    define_lanewise(set, "shr" + suffix_of<T>("b"),
                    [](T a, u32 by) { return shifted_right(a, by); });
  }
  if constexpr (sizeof(T) < 8) {
    define_lanewise(set, "mul.wide" + type, [](T a, T b) -> Double { return Double{a} * b; });
    define_lanewise(set, "mad.wide" + type,
                    [](T a, T b, Double c) -> Double { return Double{a} * b + c; });
  }
}

template <class From, class... To>
void define_conversions_from(InstructionSet& set) {
  const auto define = [&]<class Result>(Result) {
    define_lanewise(set, "cvt" + suffix_of<Result>() + suffix_of<From>(),
                    [](From a) { return static_cast<Result>(a); });
  };
  (define(To()), ...);
}

template <class... From>
void define_conversions(InstructionSet& set) {
  (define_conversions_from<From, u16, u32, u64, s16, s32, s64>(set), ...);
}

template <class T>
void define_bit_fields(InstructionSet& set) {
  define_lanewise(set, "bfe" + suffix_of<T>(), [](T a, u32 first, u32 bits) -> T {
    return shifted_right(a, first & 255) & low_mask<T>(bits & 255);
  });
  define_lanewise(set, "bfi" + suffix_of<T>("b"), [](T field, T into, u32 first, u32 bits) -> T {
    if ((first &= 255) >= kBits<T>) return into;
    const T mask = low_mask<T>(bits & 255) << first;
    return (into & ~mask) | (field << first & mask);
  });
}

/// Each nibble of `selectors` picks one of the eight bytes, or with its top bit that byte's sign.
u32 permuted_bytes(u32 low, u32 high, u32 selectors) {
  u32 result = 0;
  for (u32 place = 0; place < 4; ++place, selectors >>= 4) {
    const auto byte = static_cast<u8>((u64{high} << 32 | low) >> 8 * (selectors & 7));
    result |= ((selectors & 8) != 0 ? (byte >> 7) * 255U : byte) << 8 * place;
  }
  return result;
}

/// mov {low, high}, whole
template <class Half, class Whole>
void unpack(const Instruction& instruction, const Warp& warp, Lanes lanes) {
  for (const u32 half : {0, 1}) {
    warp.set_lanes(instruction.operands[half], lanes, [&](u32 lane) -> Half {
      return warp.get<Whole>(instruction.operands[2], lane) >> half * kBits<Half>;
    });
  }
}

template <class Half, class Whole>
void define_packing(InstructionSet& set) {
  const std::string opcode = "mov" + suffix_of<Whole>("b");
  define_lanewise(set, opcode,
                  [](Half low, Half high) { return Whole{high} << kBits<Half> | low; });
  set.emplace(opcode + " {}", Definition{unpack<Half, Whole>, 3});
}

void define_predicate_logic(InstructionSet& set) {
  define_lanewise(set, "mov.pred", [](u32 a) { return a & 1; });
  define_lanewise(set, "not.pred", [](u32 a) { return ~a & 1; });
  define_lanewise(set, "and.pred", [](u32 a, u32 b) { return a & b & 1; });
  define_lanewise(set, "or.pred", [](u32 a, u32 b) { return (a | b) & 1; });
  define_lanewise(set, "xor.pred", [](u32 a, u32 b) { return (a ^ b) & 1; });
}

}  // namespace

void define_integer_arithmetic(InstructionSet& set) {
  define_signless<u16>(set);
  define_signless<u32>(set);
  define_signless<u64>(set);
  define_signed_or_not<u16, u32>(set);
  define_signed_or_not<s16, s32>(set);
  define_signed_or_not<u32, u64>(set);
  define_signed_or_not<s32, s64>(set);
  define_signed_or_not<u64, unsigned __int128>(set);
  define_signed_or_not<s64, __int128>(set);
  define_conversions<u8, u16, u32, u64, s8, s16, s32, s64>(set);
  define_bit_fields<u32>(set);
  define_bit_fields<u64>(set);
  define_packing<u16, u32>(set);
  define_packing<u32, u64>(set);
  define_predicate_logic(set);
  define_lanewise(set, "prmt.b32", [](u32 a, u32 b, u32 c) { return permuted_bytes(a, b, c); });
  define_lanewise(set, "bmsk.clamp.b32", [](u32 first, u32 bits) {
    return first < 32 ? low_mask<u32>(bits) << first : 0;
  });
  // Global memory has the same addresses in the generic space.
  define_lanewise(set, "cvta.to.global.u64", [](u64 address) { return address; });
}

}  // namespace weft::ptx
