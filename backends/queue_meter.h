#pragma once

#include "weft/runtime/profiler.h"

namespace weft {

/// Counts what a device's queue is given, and how long the host waits for it.
class QueueMeter {
 public:
  /// A driver whose queue is full blocks inside a launch, where waiting cannot be told from work.
  /// So devices leave a mark in the queue now and then, and wait for the oldest of this many.
  static constexpr u64 kMarks = 3;

  /// Returns whether a mark is due.
  [[nodiscard]] bool add_launches(u64 count) {
    constexpr u64 kLaunchesBetweenMarks = 256;
    launches_ += count;
    if (launches_ < marked_ + kLaunchesBetweenMarks) return false;
    marked_ = launches_;
    return true;
  }

  void add_upload(u64 bytes) { uploaded_bytes_ += bytes; }

  /// Times a call that blocks until the device has caught up, and returns the driver's status.
  auto blocked(const auto& call) {
    const double start = now_seconds();
    const auto status = call();
    waited_seconds_ += now_seconds() - start;
    return status;
  }

  /// As blocked(), for a read or a synchronization.
  auto wait(const auto& call) {
    ++waits_;
    return blocked(call);
  }

  DeviceStatus added_to(DeviceStatus status) const {
    status.launches = launches_;
    status.uploaded_bytes = uploaded_bytes_;
    status.waits = waits_;
    status.waited_seconds = waited_seconds_;
    return status;
  }

 private:
  u64 launches_ = 0;
  u64 marked_ = 0;
  u64 uploaded_bytes_ = 0;
  u64 waits_ = 0;
  double waited_seconds_ = 0;
};

}  // namespace weft
