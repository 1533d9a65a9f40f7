#include "weft/tests/backends/ptx/interpreter.h"

#include <fmt/format.h>

#include <algorithm>
#include <cfenv>
#include <numeric>

#include "weft/tests/backends/ptx/warp_runner.h"

namespace weft::ptx {
namespace {

/// The caller's thread may flush denormals, which a card does not.
class DefaultFloatingPoint {
 public:
  DefaultFloatingPoint() {
    std::fegetenv(&callers_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatingPoint() { std::fesetenv(&callers_); }

 private:
  std::fenv_t callers_{};
};

void fill_wide(std::vector<Plane>& registers, Register place, u64 bits) {
  registers[place].fill(static_cast<u32>(bits));
  registers[place + 1].fill(bits >> 32);
}

/// Runs the groups of one launch, one after another.
struct GroupRunner {
  void run(u64 group) {
    shared.begin_group();
    for (WarpRunner& warp : warps) warp.begin_group(group);
    u64 chain = 0;
    do {
      chain += run_to_barrier(group);
    } while (!warps.front().has_finished());
    counts.chain = std::max(counts.chain, chain);
  }

  /// Returns the slowest warp's instructions.
  u64 run_to_barrier(u64 group) {
    const auto fail_at = [&](const WarpRunner& warp, std::string_view problem) {
      throw Fault(fmt::format("kernel {}, at `{}`, in warp {} of group {}: {}", program.name,
                              program.texts[warp.position()], &warp - warps.data(), group,
                              problem));
    };
    shared.pass_barrier();
    u64 slowest = 0;
    for (WarpRunner& warp : warps) {
      shared.begin_turn();
      try {
        const u64 instructions = warp.run_to_barrier();
        counts.instructions += instructions;
        slowest = std::max(slowest, instructions);
      } catch (const Fault& fault) {
        fail_at(warp, fault.what());
      }
    }
    const auto waiting = std::ranges::find(warps, false, &WarpRunner::has_finished);
    for (const WarpRunner& warp : warps) {
      if (waiting != warps.end() && warp.position() != waiting->position()) {
        fail_at(*waiting, "only some warps of the group reach this barrier");
      }
    }
    return slowest;
  }

  const Program& program;
  SharedMemory shared{program.shared_variable_bytes, program.shared_cell_bytes};
  std::vector<WarpRunner> warps;
  LaunchCounts counts;
};

}  // namespace

Interpreter::Interpreter(Program program)
    : program_(std::move(program)), reached_(program_.instructions.size()) {}

void Interpreter::prepare_registers(u64 groups, u32 group_size) {
  while (registers_.size() * kWarpSize < group_size) {
    const u32 first_thread = registers_.size() * kWarpSize;
    Plane not_a_number;
    not_a_number.fill(~0U);
    std::vector<Plane>& registers = registers_.emplace_back(program_.planes, not_a_number);
    std::iota(registers[kThread].begin(), registers[kThread].end(), first_thread);
    std::iota(registers[kLane].begin(), registers[kLane].end(), 0);
    for (const auto& [place, bits] : program_.constants) fill_wide(registers, place, bits);
  }
  for (std::vector<Plane>& registers : registers_) {
    registers[kGroupSize].fill(group_size);
    registers[kGroupCount].fill(groups);
  }
}

LaunchCounts Interpreter::launch(GlobalMemory& memory, u64 groups, u32 group_size,
                                 std::span<const u64> arguments, u32 height) {
  if (arguments.size() != program_.parameter_words) {
    throw Fault(fmt::format("kernel {} takes {} arguments", program_.name,
                            program_.parameter_bytes.size()));
  }
  const DefaultFloatingPoint environment;
  prepare_registers(groups, group_size);
  memory.begin_launch(program_.has_read_only_loads);
  GroupRunner runner{program_};
  for (u32 first = 0; first < group_size; first += kWarpSize) {
    const Lanes lanes = ~Lanes{0} >> (kWarpSize - std::min(kWarpSize, group_size - first));
    runner.warps.emplace_back(program_, reached_,
                              Warp{registers_[first / kWarpSize].data(), &memory, &runner.shared,
                                   std::as_bytes(arguments)},
                              lanes);
  }
  // Backwards, so that a kernel that counts on the order of its groups fails.
  for (u32 y = height; y-- > 0;) {
    for (std::vector<Plane>& registers : registers_) registers[kGroupY].fill(y);
    for (u64 group = groups; group-- > 0;) runner.run(group);
  }
  return runner.counts;
}

}  // namespace weft::ptx
