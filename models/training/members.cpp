#include "weft/models/training/members.h"

#include <algorithm>
#include <atomic>

#include "weft/models/step/training_set.h"

namespace weft {

u64 members_at_once(Device& device, const Network& network, const TrainingSet& set,
                    const TrainerSettings& settings, u64 networks) {
  if (device.host() == nullptr) return 1;
  // Threads that share a step wait for each other, and pass its weights between their caches. A
  // thread for each network is better, unless it leaves idle the cores that one step could use.
  constexpr u64 kFlopsWorthAThread = 20'000'000;
  constexpr u64 kShareOfFreeMemory = 4;
  const u64 threads = device.threads().count();
  const u64 flops = 6 * network.dense_elements() * settings.learner.batch_size;
  const u64 room = device.status().free_bytes / kShareOfFreeMemory /
                   Trainer::estimate_bytes(network, set, settings);
  const u64 count = std::min({networks, threads, room});
  return count >= std::clamp<u64>(flops / kFlopsWorthAThread, 1, threads) ? count : 1;
}

void advance_members(Device& device, std::span<Member* const> members, FunctionRef<bool()> pause) {
  std::atomic<bool> paused = false;
  device.threads().run(members.size(), [&](u64 index) {
    Member& member = *members[index];
    const bool leads = index == 0;
    const auto should_pause = [&] {
      return member.step() >= member.last_step || (leads && pause()) || paused;
    };
    try {
      for (bool goes_on = leads || !paused; goes_on;) {
        if (const auto epoch = member.trainer->advance(should_pause))
          member.epochs.push_back(*epoch);
        goes_on = !leads && !paused && member.can_advance();
      }
    } catch (...) {
      member.failure = std::current_exception();
    }
    paused = true;
  });
}

}  // namespace weft
