// Branches, barriers and the instructions that a warp's lanes take together.
#include "weft/tests/backends/ptx/fault.h"
#include "weft/tests/backends/ptx/instruction.h"

namespace weft::ptx {
namespace {

enum class Shuffle { up, down, butterfly, index };

/// The lane that `lane` reads, or -1 if that lies outside its segment. `bounds` holds the last lane
/// of a segment (for `up` the first) in its low byte, and the bits that number segments above it.
int source_lane(Shuffle mode, int lane, int operand, int bounds) {
  const int segment_bits = bounds >> 8 & 31;
  const int bound = (lane & segment_bits) | (bounds & 31 & ~segment_bits);
  operand &= 31;
  if (mode == Shuffle::up) return lane - operand >= bound ? lane - operand : -1;
  const int source = mode == Shuffle::down ? lane + operand
                     : mode == Shuffle::butterfly
                         ? lane ^ operand
                         : (lane & segment_bits) | (operand & ~segment_bits);
  return source <= bound ? source : -1;
}

/// shfl result[|in_range], value, operand, bounds, members
template <Shuffle mode>
void shuffle(const Instruction& instruction, const Warp& warp, Lanes lanes) {
  const Register* inputs = &instruction.operands[instruction.operand_count - 4];
  std::array<int, kWarpSize> sources{};
  for (u32 lane = 0; lane < kWarpSize; ++lane) {
    sources[lane] =
        source_lane(mode, lane, warp.get<int>(inputs[1], lane), warp.get<int>(inputs[2], lane));
    if ((lanes >> lane & 1) != 0 && sources[lane] >= 0 && (lanes >> sources[lane] & 1) == 0) {
      throw Fault("a shuffle reads a lane that takes no part in it");
    }
  }
  warp.set_lanes(instruction.operands[0], lanes, [&](u32 lane) {
    return warp.get<u32>(inputs[0], sources[lane] >= 0 ? sources[lane] : lane);
  });
  if (instruction.operand_count == 6) {
    warp.set_lanes(instruction.operands[1], lanes, [&](u32 lane) { return sources[lane] >= 0; });
  }
}

template <Shuffle mode>
void define_shuffle(InstructionSet& set, const std::string& name) {
  for (const u32 operands : {5, 6}) {
    set.emplace("shfl.sync." + name + ".b32",
                Definition{shuffle<mode>, operands, Flow::collective});
  }
}

/// vote result, predicate, members
template <class Tally>
void define_vote(InstructionSet& set, const std::string& name, Tally) {
  const Handler vote = [](const Instruction& instruction, const Warp& warp, Lanes lanes) {
    const auto result = Tally()(warp.lanes_where(instruction.operands[1]) & lanes, lanes);
    warp.set_lanes(instruction.operands[0], lanes, [result](u32) { return result; });
  };
  set.emplace("vote.sync." + name, Definition{vote, 3, Flow::collective});
}

void warp_barrier(const Instruction&, const Warp& warp, Lanes) { warp.shared->pass_warp_barrier(); }

}  // namespace

void define_control(InstructionSet& set) {
  set.insert({{"bra", {nullptr, 1, Flow::branch}},
              {"bra.uni", {nullptr, 1, Flow::branch}},
              {"ret", {nullptr, 0, Flow::exit}},
              {"exit", {nullptr, 0, Flow::exit}},
              {"bar.sync", {nullptr, 1, Flow::barrier}},
              {"bar.warp.sync", {warp_barrier, 1, Flow::collective}}});
  define_shuffle<Shuffle::up>(set, "up");
  define_shuffle<Shuffle::down>(set, "down");
  define_shuffle<Shuffle::butterfly>(set, "bfly");
  define_shuffle<Shuffle::index>(set, "idx");
  define_vote(set, "ballot.b32", [](Lanes ayes, Lanes) { return ayes; });
  define_vote(set, "any.pred", [](Lanes ayes, Lanes) { return ayes != 0; });
  define_vote(set, "all.pred", [](Lanes ayes, Lanes voters) { return ayes == voters; });
}

}  // namespace weft::ptx
