#include "weft/tests/backends/ptx/warp_runner.h"

#include <algorithm>

#include "weft/tests/backends/ptx/fault.h"

namespace weft::ptx {

void WarpRunner::begin_group(u64 group) {
  warp_.planes[kGroup].fill(group);
  ready_.assign({{0, lanes_}});
}

u64 WarpRunner::run_to_barrier() {
  for (const Path& path : waiting_) ready_.push_back({path.position + 1, path.lanes});
  waiting_.clear();
  instructions_ = 0;
  while (!ready_.empty()) {
    const Path lowest = ready_.back();
    ready_.pop_back();
    follow(lowest);
  }
  for (const Path& path : waiting_) {
    position_ = path.position;
    if (code_[position_].flow == Flow::collective) {
      throw Fault("only some of the lanes that this warp operation names reach it");
    }
    if (path.lanes != lanes_) throw Fault("only some lanes of a warp reach this barrier");
  }
  return instructions_;
}

WarpRunner::Path& WarpRunner::join(std::vector<Path>& paths, Path path) {
  auto place = paths.end();
  while (place != paths.begin() && std::prev(place)->position <= path.position) --place;
  if (place == paths.end() || place->position != path.position) return *paths.insert(place, path);
  place->lanes |= path.lanes;
  return *place;
}

void WarpRunner::follow(Path path) {
  const u32 next_path = ready_.empty() ? ~u32{0} : ready_.back().position;
  while (path.position < next_path) {
    position_ = path.position++;
    const Instruction& instruction = code_[position_];
    reached_[position_] = 1;
    ++instructions_;
    Lanes taking = path.lanes;
    if (instruction.guard != Instruction::kUnguarded) {
      taking &= warp_.lanes_where(instruction.guard) ^ (instruction.guard_is_negated ? ~0U : 0);
      if (taking == 0) continue;
    }
    if (instruction.flow == Flow::next) {
      instruction.run(instruction, warp_, taking);
      continue;
    }
    const auto target = static_cast<u32>(instruction.displacement);
    if (instruction.flow == Flow::branch && taking == path.lanes) {
      path.position = target;
      continue;
    }
    if (instruction.flow == Flow::branch) join(ready_, {target, taking});
    if (instruction.flow == Flow::barrier) join(waiting_, {position_, taking});
    if (instruction.flow == Flow::collective) meet(instruction, {position_, taking});
    path.lanes &= ~taking;
    break;
  }
  if (path.lanes != 0) join(ready_, path);
}

// Several sets of lanes may each name themselves, and take the instruction apart from the others.
void WarpRunner::meet(const Instruction& instruction, Path path) {
  Lanes& arrived = join(waiting_, path).lanes;
  const Register mask = instruction.operands[instruction.operand_count - 1];
  for (u32 lane = 0; lane < kWarpSize; ++lane) {
    if ((arrived >> lane & 1) == 0) continue;
    const Lanes members = warp_.get<Lanes>(mask, lane) & lanes_;
    if ((members >> lane & 1) == 0) throw Fault("a lane takes a warp operation that leaves it out");
    if ((members & ~arrived) != 0) continue;
    instruction.run(instruction, warp_, members);
    arrived &= ~members;
    join(ready_, {path.position + 1, members});
  }
  std::erase_if(waiting_, [](const Path& waiting) { return waiting.lanes == 0; });
}

}  // namespace weft::ptx
