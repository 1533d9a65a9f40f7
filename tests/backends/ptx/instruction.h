// An instruction in the form that runs, and the warp that it runs on.
#pragma once

#include <array>
#include <bit>
#include <map>
#include <span>
#include <string>

#include "weft/tests/backends/ptx/shared_memory.h"

namespace weft::ptx {

inline constexpr u32 kWarpSize = 32;

/// A bit for each lane of a warp.
using Lanes = u32;

/// 32 bits for each lane. A 64-bit register is two in a row, the low one first, so that an
/// instruction that takes less than a register holds finds its bits in the same place.
struct alignas(64) Plane : std::array<u32, kWarpSize> {};

/// The number of a register's first plane. Constants are registers too.
using Register = u32;

struct Warp {
  template <class Value>
  Value get(Register source, u32 lane) const {
    const u32 low = planes[source][lane];
    if constexpr (sizeof(Value) == 8) {
      return static_cast<Value>(u64{planes[source + 1][lane]} << 32 | low);
    } else if constexpr (std::is_floating_point_v<Value>) {
      return std::bit_cast<Value>(low);
    } else {
      return static_cast<Value>(low);
    }
  }

  template <class Value>
  void set(Register target, u32 lane, Value value) const {
    planes[target][lane] = low_bits(value);
    if constexpr (sizeof(Value) == 8) planes[target + 1][lane] = high_bits(value);
  }

  /// Sets each of `lanes` to value_of(lane). That is called for all, before any is set.
  template <class Function>
  void set_lanes(Register target, Lanes lanes, const Function& value_of) const {
    constexpr bool kWide = sizeof value_of(0) == 8;
    Plane low;
    Plane high;
    for (u32 lane = 0; lane < kWarpSize; ++lane) {
      const auto value = value_of(lane);
      low[lane] = low_bits(value);
      if constexpr (kWide) high[lane] = high_bits(value);
    }
    blend(planes[target], low, lanes);
    if constexpr (kWide) blend(planes[target + 1], high, lanes);
  }

  /// The lanes in which a predicate holds.
  Lanes lanes_where(Register predicate) const {
    Lanes found = 0;
    for (u32 lane = 0; lane < kWarpSize; ++lane) {
      found |= planes[predicate][lane] != 0 ? kLaneBits[lane] : 0;
    }
    return found;
  }

  Plane* planes;
  GlobalMemory* global;
  SharedMemory* shared;
  std::span<const std::byte> parameters;

 private:
  static constexpr Plane kLaneBits = [] {
    Plane bits{};
    for (u32 lane = 0; lane < kWarpSize; ++lane) bits[lane] = 1U << lane;
    return bits;
  }();

  static u32 low_bits(float value) { return std::bit_cast<u32>(value); }
  static u32 low_bits(std::integral auto value) { return static_cast<u32>(value); }
  static u32 high_bits(u64 value) { return value >> 32; }

  static void blend(Plane& target, const Plane& source, Lanes lanes) {
    for (u32 lane = 0; lane < kWarpSize; ++lane) {
      const u32 taken = (lanes & kLaneBits[lane]) != 0 ? ~0U : 0;
      target[lane] = (source[lane] & taken) | (target[lane] & ~taken);
    }
  }
};

struct Instruction;

/// Runs an instruction on some lanes, of which there is at least one.
using Handler = void (*)(const Instruction& instruction, const Warp& warp, Lanes lanes);

/// Where lanes go after an instruction.
enum class Flow : std::uint8_t {
  next,
  branch,
  exit,
  barrier,
  /// The lanes that its last operand names meet there before it runs.
  collective,
};

struct Instruction {
  static constexpr Register kUnguarded = ~Register{0};

  Handler run = nullptr;
  Flow flow = Flow::next;
  bool guard_is_negated = false;
  std::uint8_t operand_count = 0;
  /// Whether the result's register has 64 bits, which a narrower load or conversion must fill.
  bool has_wide_result = false;
  Register guard = kUnguarded;
  std::array<Register, 15> operands{};
  std::int64_t displacement = 0;  ///< Of an address, or a branch's target.
};

struct Definition {
  Handler run;
  u32 operand_count;
  Flow flow = Flow::next;
  u32 shared_bytes = 0;  ///< That one access takes.
  bool is_read_only_load = false;
  bool takes_whole_warp = false;  ///< A collective that has no operand to name its lanes.
};

/// By opcode with its modifiers. Some have a form for each of several numbers of operands.
using InstructionSet = std::multimap<std::string, Definition, std::less<>>;

void define_integer_arithmetic(InstructionSet& set);
void define_float_arithmetic(InstructionSet& set);
void define_accesses(InstructionSet& set);
void define_control(InstructionSet& set);
void define_matrix_instructions(InstructionSet& set);

float from_fp16(u32 bits);

/// After a load or a conversion to a signed or unsigned `Value`.
template <class Value>
void widen_result(const Instruction& instruction, Register result, const Warp& warp, Lanes lanes) {
  if (sizeof(Value) == 8 || !instruction.has_wide_result) return;
  warp.set_lanes(result + 1, lanes, [&](u32 lane) {
    return std::is_signed_v<Value> ? warp.get<std::int32_t>(result, lane) >> 31 : 0;
  });
}

}  // namespace weft::ptx
