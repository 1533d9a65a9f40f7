#pragma once

#include <memory>
#include <mutex>

#include "weft/backends/gpu/vendor.h"
#include "weft/backends/plugin.h"
#include "weft/backends/queue_meter.h"

namespace weft::gpu {

/// What a device shares with all that it makes, which may outlive it.
class Session {
 public:
  explicit Session(const Card& card);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  /// Driver calls belong inside the scope that this returns.
  [[nodiscard]] Context::Scope enter() const { return Context::Scope(context_); }
  /// Releasing a handle, and opening or closing BLAS, may wait for the whole card, which spoils a
  /// capture on any other thread. Such calls, and captures, belong inside the lock that this
  /// returns. Each card has its own, since a card may be waiting for another's thread.
  [[nodiscard]] std::unique_lock<std::recursive_mutex> exclude_captures() const {
    return std::unique_lock(captures_);
  }
  /// The device's one queue.
  Stream stream() const { return stream_; }
  /// On the whole card, with what cached files would give up.
  u64 free_bytes() const;
  MemoryLedger& ledger() { return ledger_; }
  QueueMeter& meter() { return meter_; }

 private:
  MemoryLedger ledger_{device_memory_limit()};
  QueueMeter meter_;
  std::recursive_mutex& captures_;
  std::string meminfo_;
  Context context_;
  Stream stream_ = nullptr;
};

/// Owns one of the driver's handles, and releases it once the queue can no longer be using it.
template <class Handle, auto& release>
class Owned {
 public:
  explicit Owned(std::shared_ptr<Session> session) : session_(std::move(session)) {}

  /// Calls a driver function whose first parameter receives the handle.
  Owned(std::shared_ptr<Session> session, std::string_view action, auto& create, auto... arguments)
      : Owned(std::move(session)) {
    check(acquire(create, arguments...), action);
  }

  Owned(Owned&& other) noexcept
      : session_(std::move(other.session_)), handle_(std::exchange(other.handle_, Handle{})) {}

  // Errors here repeat one that was reported, or come from a driver that is shutting down.
  ~Owned() {
    if (handle_ == Handle{}) return;
    const auto alone = session_->exclude_captures();
    const auto scope = session_->enter();
    static_cast<void>(stream_synchronize(session_->stream()));
    static_cast<void>(release(handle_));
  }

  Status acquire(auto& create, auto... arguments) {
    Handle handle{};
    const auto alone = session_->exclude_captures();
    const auto scope = session_->enter();
    const Status status = create(&handle, arguments...);
    if (status == kSuccess) {
      handle_ = handle;
    } else {
      forget_error();
    }
    return status;
  }

  Handle get() const { return handle_; }
  Session& session() const { return *session_; }

 private:
  std::shared_ptr<Session> session_;
  Handle handle_{};
};

using OwnedMemory = Owned<Address, memory_free>;
using OwnedEvent = Owned<Event, event_destroy>;

}  // namespace weft::gpu
