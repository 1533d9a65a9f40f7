#include "weft/runtime/device_shares.h"

#include <algorithm>
#include <system_error>
#include <thread>

#include "weft/runtime/dialect/parameter_block.h"
#include "weft/runtime/member_device.h"
#include "weft/runtime/registry.h"

namespace weft {

bool DeviceShares::shares_launches(const Device& device) {
  return dynamic_cast<const LaunchSharing*>(&device) != nullptr;
}

u32 DeviceShares::most(const Device& device) {
  if (shares_launches(device)) return dialect::kMostSharedLaunches;
  return device.info().backend == "cpu" ? device.threads().count() : 1;
}

DeviceShares::DeviceShares(const std::shared_ptr<Device>& device, u32 members,
                           std::chrono::milliseconds patience) {
  if (members <= 1) {
    devices_.assign(members, device);
  } else if (shares_launches(*device)) {
    const auto rendezvous = std::make_shared<Rendezvous>(device, members, patience);
    const u64 memory_bytes = device->status().free_bytes / members;
    for (u32 member = 0; member < members; ++member)
      devices_.push_back(std::make_shared<MemberDevice>(rendezvous, member, memory_bytes));
  } else {
    DeviceOptions options = device->options();
    options.threads = std::max(device->threads().count() / members, 1U);
    while (size() < members) devices_.push_back(open_device(device->info().id(), options));
  }
}

void DeviceShares::run(u32 first, u32 count, FunctionRef<void(u32)> task) const {
  if (count == 0) return;
  const u32 end = first + count;
  std::vector<MemberDevice*> sharing(size());
  for (u32 member = first; size() > 1 && member < end; ++member) {
    sharing[member] = dynamic_cast<MemberDevice*>(device(member).get());
    if (sharing[member] != nullptr) sharing[member]->begin_sharing();
  }
  std::mutex mutex;
  std::exception_ptr first_error;
  const auto guarded = [&](FunctionRef<void()> work) {
    try {
      work();
    } catch (...) {
      const std::lock_guard lock(mutex);
      if (!first_error) first_error = std::current_exception();
    }
  };
  const auto run_member = [&](u32 member) {
    guarded([&] { task(member); });
    if (sharing[member] != nullptr) guarded([&] { sharing[member]->end_sharing(); });
  };
  {
    std::vector<std::jthread> threads;
    threads.reserve(count);
    u32 next = first + 1;
    try {
      for (; next < end; ++next) threads.emplace_back(run_member, next);
    } catch (const std::system_error&) {
      // No more threads can start, so this one takes the other members in turn.
    }
    run_member(first);
    for (; next < end; ++next) run_member(next);
  }
  if (first_error) std::rethrow_exception(first_error);
}

}  // namespace weft
