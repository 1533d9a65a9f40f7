// Runs the PTX that nvcc makes of a kernel, and reports what a card would fault on or get wrong by
// chance. It models neither ptxas nor time.
#pragma once

#include "weft/tests/backends/ptx/fault.h"
#include "weft/tests/backends/ptx/program.h"

namespace weft::ptx {

struct LaunchCounts {
  /// Over all warps. An instruction counts once, however many lanes take it.
  u64 instructions = 0;
  /// The most that must go one after another in any group, where a barrier waits for the slowest
  /// warp.
  u64 chain = 0;
};

class Interpreter {
 public:
  explicit Interpreter(Program program);

  const Program& program() const { return program_; }
  /// For each instruction, 1 if any launch has reached it.
  std::span<const std::uint8_t> reached() const {
    return std::span(reached_).first(program_.texts.size());
  }

  /// `height` is the grid's second axis. Throws a Fault that names the kernel and the instruction.
  LaunchCounts launch(GlobalMemory& memory, u64 groups, u32 group_size,
                      std::span<const u64> arguments, u32 height = 1);

 private:
  void prepare_registers(u64 groups, u32 group_size);

  Program program_;
  std::vector<std::uint8_t> reached_;
  std::vector<std::vector<Plane>> registers_;  ///< Of each warp of a group.
};

}  // namespace weft::ptx
