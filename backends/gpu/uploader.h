#pragma once

#include <vector>

#include "weft/backends/gpu/session.h"

namespace weft::gpu {

/// Copies from the host in the queue's order, without waiting for the queue.
///
/// The target may still be in use by queued work, so data cannot go there early. It goes to a slot
/// of pinned memory, crosses the bus on a stream of its own into a twin slot on the device, and the
/// queue copies it from there when its turn comes. The host waits only when all slots are taken.
class Uploader {
 public:
  explicit Uploader(const std::shared_ptr<Session>& session);
  Uploader(const Uploader&) = delete;
  Uploader& operator=(const Uploader&) = delete;
  ~Uploader();

  /// The card must be current.
  void send(Address target, const void* source, u64 bytes);

 private:
  void send_piece(Address target, const char* source, u64 bytes);

  Owned<Stream, stream_destroy> bus_;
  Owned<void*, pinned_free> host_slots_;
  OwnedMemory device_slots_;
  OwnedEvent arrived_;
  std::vector<OwnedEvent> emptied_;  ///< One for each slot.
  u64 pieces_ = 0;
};

}  // namespace weft::gpu
