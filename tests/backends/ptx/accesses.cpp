// Loads and stores.
#include "weft/tests/backends/ptx/fault.h"
#include "weft/tests/backends/ptx/instruction.h"

namespace weft::ptx {
namespace {

enum class Space { global, shared };

template <Space space, Access access, u32 bytes>
std::byte* reach(const Instruction& instruction, Register base, const Warp& warp, u32 lane) {
  if constexpr (space == Space::shared) {
    return warp.shared->reach<access, bytes>(warp.get<u32>(base, lane) + instruction.displacement,
                                             lane);
  } else {
    return warp.global->reach<access, bytes>(warp.get<u64>(base, lane) + instruction.displacement);
  }
}

/// ld {results}, [address]
template <Space space, Access access, class Element, u32 count>
void load(const Instruction& shared_instruction, const Warp& shared_warp, Lanes lanes) {
  // Copies, which the compiler knows that no store to a register changes.
  const Instruction instruction = shared_instruction;
  const Warp warp = shared_warp;
  for (Lanes left = lanes; left != 0; left &= left - 1) {
    const u32 lane = std::countr_zero(left);
    std::array<Element, count> values;
    std::memcpy(
        values.data(),
        reach<space, access, sizeof values>(instruction, instruction.operands[count], warp, lane),
        sizeof values);
    for (u32 i = 0; i < count; ++i) warp.set(instruction.operands[i], lane, values[i]);
  }
  for (u32 i = 0; i < count; ++i) {
    widen_result<Element>(instruction, instruction.operands[i], warp, lanes);
  }
}

/// st [address], {values}
template <Space space, class Element, u32 count>
void store(const Instruction& instruction, const Warp& warp, Lanes lanes) {
  for (; lanes != 0; lanes &= lanes - 1) {
    const u32 lane = std::countr_zero(lanes);
    std::array<Element, count> values;
    for (u32 i = 0; i < count; ++i)
      values[i] = warp.get<Element>(instruction.operands[i + 1], lane);
    std::memcpy(reach<space, Access::store, sizeof values>(instruction, instruction.operands[0],
                                                           warp, lane),
                values.data(), sizeof values);
  }
}

template <class Element, u32 count>
void load_parameter(const Instruction& instruction, const Warp& warp, Lanes lanes) {
  for (Lanes left = lanes; left != 0; left &= left - 1) {
    const u32 lane = std::countr_zero(left);
    const u64 offset = warp.get<u64>(instruction.operands[count], lane) + instruction.displacement;
    std::array<Element, count> values;
    if (offset % sizeof values != 0 || offset + sizeof values > warp.parameters.size())
      throw Fault("a misaligned parameter, or one past the last");
    std::memcpy(values.data(), &warp.parameters[offset], sizeof values);
    for (u32 i = 0; i < count; ++i) warp.set(instruction.operands[i], lane, values[i]);
  }
  for (u32 i = 0; i < count; ++i) {
    widen_result<Element>(instruction, instruction.operands[i], warp, lanes);
  }
}

template <class Element, u32 count>
void define_vector(InstructionSet& set, const std::string& type) {
  const auto define = [&](const std::string& opcode, Handler run) -> Definition& {
    return set.emplace(opcode + type, Definition{run, count + 1})->second;
  };
  define("ld.param", load_parameter<Element, count>);
  // A generic address is a global one, since no cvta from shared memory is known.
  for (const std::string space : {"", ".global"}) {
    define("ld" + space, load<Space::global, Access::load, Element, count>);
    define("st" + space, store<Space::global, Element, count>);
  }
  define("ld.global.nc", load<Space::global, Access::read_only_load, Element, count>)
      .is_read_only_load = true;
  constexpr u32 kBytes = sizeof(Element) * count;
  define("ld.shared", load<Space::shared, Access::load, Element, count>).shared_bytes = kBytes;
  define("st.shared", store<Space::shared, Element, count>).shared_bytes = kBytes;
}

template <class Element>
void define_element(InstructionSet& set, std::initializer_list<std::string> types) {
  for (const std::string& type : types) {
    define_vector<Element, 1>(set, type);
    if constexpr (std::is_unsigned_v<Element>) {
      define_vector<Element, 2>(set, ".v2" + type);
      if constexpr (sizeof(Element) < 8) define_vector<Element, 4>(set, ".v4" + type);
    }
  }
}

}  // namespace

void define_accesses(InstructionSet& set) {
  define_element<std::uint8_t>(set, {".b8", ".u8"});
  define_element<std::uint16_t>(set, {".b16", ".u16"});
  define_element<u32>(set, {".b32", ".u32", ".f32"});
  define_element<u64>(set, {".b64", ".u64", ".s64"});
  define_element<std::int8_t>(set, {".s8"});
  define_element<std::int16_t>(set, {".s16"});
  define_element<std::int32_t>(set, {".s32"});
}

}  // namespace weft::ptx
