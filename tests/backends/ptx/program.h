#pragma once

#include "weft/tests/backends/ptx/instruction.h"

namespace weft::ptx {

/// The registers that a launch fills in. Every program has them first, in this order.
enum SpecialRegister : Register {
  kThread,
  kGroupSize,
  kGroup,
  kGroupCount,
  kLane,
  kGroupY,
  kSpecialPlanes
};

/// One kernel, ready to run.
struct Program {
  struct Constant {
    Register place;
    u64 bits;
  };

  std::string name;
  std::vector<u32> parameter_bytes;
  u32 parameter_words = 0;  ///< Of 64 bits. Each parameter starts on one of its own.

  std::vector<Instruction> instructions;
  std::vector<std::string> texts;  ///< Of each instruction.
  std::vector<Constant> constants;
  u32 planes = 0;

  std::vector<u32> shared_variable_bytes;
  u32 shared_cell_bytes = 4;  ///< No more than the narrowest access to shared memory.
  bool has_read_only_loads = false;
};

/// The kernels of a module's PTX. An instruction or an operand that is unknown is a Fault.
std::vector<Program> assemble(std::string_view text);

}  // namespace weft::ptx
