#pragma once

#include <atomic>

#include "weft/runtime/device.h"
#include "weft/support/fail.h"

namespace weft {

/// The bytes a device has handed out. Its buffers share it, since they may outlive the device.
class MemoryLedger {
 public:
  void add(u64 bytes) {
    const u64 now = allocated_ += bytes;
    for (u64 peak = peak_; peak < now && !peak_.compare_exchange_weak(peak, now);) {
    }
  }
  void remove(u64 bytes) { allocated_ -= bytes; }

  u64 allocated() const { return allocated_; }
  /// What is left of `total`.
  u64 room(u64 total) const { return total - std::min(total, allocated()); }

  DeviceStatus status(u64 free_bytes) const {
    return {.allocated_bytes = allocated_, .peak_allocated_bytes = peak_, .free_bytes = free_bytes};
  }

  [[noreturn]] void refuse(const DeviceInfo& device, u64 needed, u64 free_bytes) const {
    fail(ErrorCode::out_of_memory,
         "{}: out of memory: {} ({} bytes) needed, {} ({} bytes) free of {}; Weft holds {}",
         device.id(), format_bytes(needed), needed, format_bytes(free_bytes), free_bytes,
         format_bytes(device.memory_bytes), format_bytes(allocated()));
  }

 private:
  std::atomic<u64> allocated_ = 0;
  std::atomic<u64> peak_ = 0;
};

}  // namespace weft
