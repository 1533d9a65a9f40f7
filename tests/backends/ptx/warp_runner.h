#pragma once

#include "weft/tests/backends/ptx/program.h"

namespace weft::ptx {

/// The control flow of one warp. Where its lanes diverge, those at the lowest instruction run
/// first, so that they join the others where the branches meet.
class WarpRunner {
 public:
  WarpRunner(const Program& program, std::span<std::uint8_t> reached, Warp warp, Lanes lanes)
      : code_(program.instructions.data()), reached_(reached.data()), warp_(warp), lanes_(lanes) {}

  void begin_group(u64 group);
  /// Runs until every lane has left the kernel, or all wait at one barrier. Returns the number of
  /// instructions that it took.
  u64 run_to_barrier();

  bool has_finished() const { return waiting_.empty(); }
  /// The barrier that it waits at, or the instruction that threw.
  u32 position() const { return position_; }

 private:
  /// Lanes that are at one instruction.
  struct Path {
    u32 position;
    Lanes lanes;
  };

  static Path& join(std::vector<Path>& paths, Path path);
  /// Until the path ends, waits, divides, or comes to where another is.
  void follow(Path path);
  void meet(const Instruction& instruction, Path path);

  const Instruction* code_;
  std::uint8_t* reached_;
  Warp warp_;
  Lanes lanes_;
  std::vector<Path> ready_;    ///< The lowest position comes last.
  std::vector<Path> waiting_;  ///< At a barrier or a collective.
  u32 position_ = 0;
  u64 instructions_ = 0;
};

}  // namespace weft::ptx
