#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "weft/runtime/device.h"

namespace weft {

/// A device divided among members that have nothing to do with each other, such as an ensemble's
/// networks or a sweep's trials. Each drives a Device of its own in the usual way, and gets the
/// bits that it would get alone. On CUDA and HIP, those that run together share their launches and
/// graphs. Elsewhere each opens the device again, with its part of the threads.
class WEFT_API DeviceShares {
 public:
  /// Members wait for one that is busy on the host for so long, and then go on without it.
  static constexpr std::chrono::milliseconds kPatience{5000};

  static bool shares_launches(const Device& device);
  /// The members that are worth running at once, if memory allows.
  static u32 most(const Device& device);

  DeviceShares(const std::shared_ptr<Device>& device, u32 members,
               std::chrono::milliseconds patience = kPatience);
  /// The device must outlive the members' devices.
  DeviceShares(Device& device, u32 members)
      : DeviceShares({std::shared_ptr<Device>(), &device}, members) {}

  u32 size() const { return static_cast<u32>(devices_.size()); }
  const std::shared_ptr<Device>& device(u32 member) const { return devices_.at(member); }

  /// Runs the first member's task on this thread and each other's on one of its own, and waits for
  /// all. It then throws what the first to fail threw. Meanwhile other threads may run other
  /// members, and may drive the whole device within its turn().
  void run(FunctionRef<void(u32 member)> task) const { run(0, size(), task); }
  void run(u32 first, u32 count, FunctionRef<void(u32 member)> task) const;

 private:
  std::vector<std::shared_ptr<Device>> devices_;
};

}  // namespace weft
