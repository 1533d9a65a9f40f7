// mma.sync, and the conversions to the formats that it takes.
#include <algorithm>
#include <cmath>

#include "weft/tests/backends/ptx/fault.h"
#include "weft/tests/backends/ptx/lanewise.h"

namespace weft::ptx {
namespace {

enum class Format { tf32, f16, bf16 };

template <Format format>
constexpr u32 kNumbersInWord = format == Format::tf32 ? 1 : 2;

template <Format format>
float number_in(u32 word, u32 place) {
  if constexpr (format == Format::tf32) return std::bit_cast<float>(word & 0xffffe000);
  const u32 bits = word >> 16 * place & 0xffff;
  return format == Format::f16 ? from_fp16(bits) : std::bit_cast<float>(bits << 16);
}

/// The units' products are exact, and their sums are cut off, not rounded.
float toward_zero(double sum) {
  return static_cast<float>(std::bit_cast<double>(std::bit_cast<u64>(sum) >> 29 << 29));
}

/// mma {4 results}, {2 × `words` of a}, {`words` of b}, {4 addends}
template <Format format, u32 words>
void multiply(const Instruction& instruction, const Warp& warp, Lanes lanes) {
  if (lanes != ~Lanes{0}) throw Fault("a matrix instruction needs a whole warp");
  constexpr u32 kInWord = kNumbersInWord<format>;
  constexpr u32 kDepth = 4 * words * kInWord;
  const Register* a = &instruction.operands[4];
  const Register* b = a + 2 * words;
  const Register* c = b + words;
  double left[16][kDepth];
  double right[kDepth][8];
  double sums[16][8];
  for (u32 lane = 0; lane < kWarpSize; ++lane) {
    const u32 quad = lane / 4;
    for (u32 i = 0; i < words * kInWord; ++i) {
      const u32 word = i / kInWord;
      const u32 k = (4 * word + lane % 4) * kInWord + i % kInWord;
      left[quad][k] = number_in<format>(warp.get<u32>(a[2 * word], lane), i % kInWord);
      left[quad + 8][k] = number_in<format>(warp.get<u32>(a[2 * word + 1], lane), i % kInWord);
      right[k][quad] = number_in<format>(warp.get<u32>(b[word], lane), i % kInWord);
    }
    for (u32 i = 0; i < 4; ++i)
      sums[quad + i / 2 * 8][lane % 4 * 2 + i % 2] = warp.get<float>(c[i], lane);
  }
  for (u32 row = 0; row < 16; ++row) {
    for (u32 k = 0; k < kDepth; ++k) {
      for (u32 column = 0; column < 8; ++column)
        sums[row][column] += left[row][k] * right[k][column];
    }
  }
  for (u32 i = 0; i < 4; ++i) {
    warp.set_lanes(instruction.operands[i], lanes, [&](u32 lane) {
      return toward_zero(sums[lane / 4 + i / 2 * 8][lane % 4 * 2 + i % 2]);
    });
  }
}

template <Format format, u32 words>
void define_product(InstructionSet& set, const std::string& type) {
  const std::string depth = std::to_string(4 * words * kNumbersInWord<format>);
  set.emplace("mma.sync.aligned.m16n8k" + depth + ".row.col.f32" + type + type + ".f32",
              Definition{.run = multiply<format, words>,
                         .operand_count = 8 + 3 * words,
                         .flow = Flow::collective,
                         .takes_whole_warp = true});
}

u32 to_fp16(float value) {
  if (std::isnan(value)) return 0x7fff;
  const u32 sign = std::signbit(value) ? 0x8000 : 0;
  const float size = std::abs(value);
  if (size >= 65520) return sign | 0x7c00;
  // The leading bit of the significand carries into the exponent's field.
  const int exponent = std::max(std::ilogb(size), -14);
  const auto significand = static_cast<u32>(std::nearbyint(std::ldexp(size, 10 - exponent)));
  return sign | ((static_cast<u32>(exponent + 14) << 10) + significand);
}

u32 to_bf16(float value) {
  const u32 bits = std::bit_cast<u32>(value);
  const u32 dropped = bits & 0xffff;
  const bool rounds_up = dropped > 0x8000 || (dropped == 0x8000 && (bits & 0x10000) != 0);
  return std::isnan(value) ? 0x7fff : (bits >> 16) + (rounds_up ? 1 : 0);
}

}  // namespace

void define_matrix_instructions(InstructionSet& set) {
  define_product<Format::tf32, 2>(set, ".tf32");
  define_product<Format::f16, 1>(set, ".f16");
  define_product<Format::f16, 2>(set, ".f16");
  define_product<Format::bf16, 2>(set, ".bf16");
  define_lanewise(set, "cvt.rn.f16.f32", [](float a) { return to_fp16(a); });
  define_lanewise(set, "cvt.rn.f16x2.f32",
                  [](float high, float low) { return to_fp16(high) << 16 | to_fp16(low); });
  define_lanewise(set, "cvt.rn.bf16x2.f32",
                  [](float high, float low) { return to_bf16(high) << 16 | to_bf16(low); });
  define_lanewise(set, "cvt.rna.tf32.f32", [](float a) {
    return std::isnan(a) ? 0x7fffe000 : (std::bit_cast<u32>(a) + 0x1000) & 0xffffe000;
  });
}

}  // namespace weft::ptx
