#pragma once

#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <vector>

#include "weft/runtime/launch_merger.h"

namespace weft {

/// Where the threads that share a device meet, each with the work that it has held back. When all
/// that are expected have come, their queues are merged and handed to the device.
class Rendezvous {
 public:
  /// A member that keeps the others waiting for `patience` is not expected until it comes again.
  Rendezvous(std::shared_ptr<Device> device, u32 members, std::chrono::milliseconds patience);

  /// Drive it only within its turn().
  Device& device() const { return *device_; }

  /// Between these two calls the others expect the member.
  void join(u32 member);
  void leave(u32 member);
  /// Returns once the device has been given the queue, and throws what the device threw.
  void hand_over(u32 member, const HeldQueue& queue);

 private:
  struct Member {
    bool is_expected = false;
    const HeldQueue* queue = nullptr;  ///< While it waits.
    u32 rounds_missed = 0;
    std::exception_ptr error;
  };

  bool all_have_come() const;
  std::vector<Member*> choose_members();
  void run_round();

  std::shared_ptr<Device> device_;
  LaunchMerger merger_;
  std::chrono::milliseconds patience_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Member> members_;
  u64 rounds_ = 0;
};

}  // namespace weft
