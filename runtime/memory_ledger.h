#pragma once

#include <atomic>
#include <limits>

#include "weft/runtime/device.h"
#include "weft/support/fail.h"

namespace weft {

/// The bytes a device has handed out. Its buffers share it, since they may outlive the device.
class MemoryLedger {
 public:
  static constexpr u64 kNoLimit = std::numeric_limits<u64>::max();

  explicit MemoryLedger(u64 limit = kNoLimit) : limit_(limit) {}

  void add(u64 bytes) {
    const u64 now = allocated_ += bytes;
    for (u64 peak = peak_; peak < now && !peak_.compare_exchange_weak(peak, now);) {
    }
  }
  void remove(u64 bytes) { allocated_ -= bytes; }

  u64 allocated() const { return allocated_; }
  /// What is left of `total`.
  u64 room(u64 total) const { return total - std::min(total, allocated()); }

  /// Whether the user's limit leaves room.
  bool allows(u64 bytes) const { return bytes <= room(limit_); }

  DeviceStatus status(u64 free_bytes) const {
    return {.allocated_bytes = allocated_,
            .peak_allocated_bytes = peak_,
            .free_bytes = std::min(free_bytes, room(limit_))};
  }

  [[noreturn]] void refuse(const DeviceInfo& device, u64 needed, u64 free_bytes) const {
    const bool limited = room(limit_) <= free_bytes;
    if (limited) free_bytes = room(limit_);
    fail(ErrorCode::out_of_memory,
         "{}: out of memory: {} ({} bytes) needed, {} ({} bytes) free of {}; Weft holds {}. Use a "
         "smaller batch, smaller tables, or {}",
         device.id(), format_bytes(needed), needed, format_bytes(free_bytes), free_bytes,
         format_bytes(limited ? limit_ : device.memory_bytes), format_bytes(allocated()),
         limited         ? "a higher WEFT_DEVICE_MEMORY"
         : device.is_gpu ? "--backend cpu, or stop other programs on the card"
                         : "a machine with more memory");
  }

 private:
  u64 limit_;
  std::atomic<u64> allocated_ = 0;
  std::atomic<u64> peak_ = 0;
};

}  // namespace weft
