#pragma once

#include <exception>
#include <memory>
#include <span>
#include <vector>

#include "weft/models/trainer.h"

// Several networks that train at the same time, each to the bits that it would get alone.
namespace weft {

/// A network in training. What happens to it while another one leads waits here for its turn.
struct Member {
  std::unique_ptr<Trainer> trainer;
  u64 last_step = ~u64{0};
  std::vector<EpochReport> epochs;  ///< Those that have ended, and are not yet reported.
  std::exception_ptr failure;

  u64 step() const { return trainer->position().step; }
  bool can_advance() const { return !failure && !trainer->done() && step() < last_step; }
};

/// How many of `networks` such networks the device should train at once.
u64 members_at_once(Device& device, const Network& network, const TrainingSet& set,
                    const TrainerSettings& settings, u64 networks);

/// Advances all the members until the first, which leads, ends an epoch or is told to by `pause`,
/// or until one of them can go no further. `pause` is called by one thread at a time.
void advance_members(Device& device, std::span<Member* const> members, FunctionRef<bool()> pause);

}  // namespace weft
