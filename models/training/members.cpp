#include "weft/models/training/members.h"

#include <algorithm>
#include <atomic>

#include "weft/models/step/device_rows.h"
#include "weft/models/step/training_set.h"

namespace weft {
namespace {

constexpr u64 kShareOfFreeMemory = 4;

u64 members_on_card(Device& device, const Network& network, const TrainingSet& set,
                    const TrainerSettings& settings, u64 networks) {
  if (!DeviceShares::shares_launches(device) || device.profiler() != nullptr) return 1;
  const Dataset* const rows = set.uniform_rows();
  // Each has its own copy of the rows, and keeps it only with as much room again.
  const u64 bytes = Trainer::estimate_bytes(network, set, settings) +
                    (rows != nullptr ? 2 * DeviceRows::bytes(*rows) : 0);
  return std::clamp<u64>(device.status().free_bytes / kShareOfFreeMemory / bytes, 1,
                         std::min<u64>(networks, DeviceShares::most(device)));
}

u64 members_at_once(Device& device, const Network& network, const TrainingSet& set,
                    const TrainerSettings& settings, u64 networks) {
  if (device.host() == nullptr) return members_on_card(device, network, set, settings, networks);
  // Threads that share a step wait for each other, and pass its weights between their caches. A
  // thread for each network is better, unless it leaves idle the cores that one step could use.
  constexpr u64 kFlopsWorthAThread = 20'000'000;
  const u64 threads = device.threads().count();
  const u64 flops = 6 * network.dense_elements() * settings.learner.batch_size;
  const u64 room = device.status().free_bytes / kShareOfFreeMemory /
                   Trainer::estimate_bytes(network, set, settings);
  const u64 count = std::min({networks, threads, room});
  return count >= std::clamp<u64>(flops / kFlopsWorthAThread, 1, threads) ? count : 1;
}

void advance_on_threads(Device& device, std::span<Member* const> members,
                        FunctionRef<bool()> pause) {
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

/// Each takes the steps that it queues between two waits. A pause by the clock would catch them at
/// different steps.
void advance_in_shared_launches(const DeviceShares& shares, std::span<Member* const> members,
                                FunctionRef<bool()> must_pause) {
  shares.run([&](u32 share) {
    const auto found = std::ranges::find(members, share, &Member::share);
    if (found == members.end()) return;
    Member& member = **found;
    const u64 end = std::min(member.last_step, member.step() + member.trainer->steps_in_flight());
    const auto should_pause = [&] {
      return member.step() >= end || (found == members.begin() && must_pause());
    };
    try {
      if (const auto epoch = member.trainer->advance(should_pause)) member.epochs.push_back(*epoch);
    } catch (...) {
      member.failure = std::current_exception();
    }
  });
}

}  // namespace

Lockstep::Lockstep(Device& device, const Network& network, const TrainingSet& set,
                   const TrainerSettings& settings, u64 networks)
    : device_(&device),
      at_once_(members_at_once(device, network, set, settings, networks)),
      shares_(device, device.host() == nullptr && at_once_ > 1
                          ? static_cast<u32>(std::min(networks, most_started()))
                          : 1) {}

void Lockstep::advance(std::span<Member* const> members, FunctionRef<bool()> must_pause,
                       FunctionRef<bool()> may_pause) const {
  if (shares_.size() > 1) return advance_in_shared_launches(shares_, members, must_pause);
  advance_on_threads(*device_, members, [&] { return must_pause() || may_pause(); });
}

}  // namespace weft
