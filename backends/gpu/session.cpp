#include "weft/backends/gpu/session.h"

namespace weft::gpu {

void check(Status status, std::string_view action) {
  if (status == kSuccess) return;
  fail(status == kOutOfMemory ? ErrorCode::out_of_memory : ErrorCode::device,
       "{}: {}: {} (error {})", kBackendName, action, status_text(status),
       static_cast<int>(status));
}

std::unique_lock<std::recursive_mutex> exclude_captures() {
  static std::recursive_mutex mutex;
  return std::unique_lock(mutex);
}

// A blocking stream would wait for whatever else the process runs on the default stream.
Session::Session(int ordinal) : context_(ordinal) {
  const auto scope = enter();
  check(stream_create(&stream_, kNonBlockingStream), "making a stream");
}

Session::~Session() {
  const auto scope = enter();
  static_cast<void>(stream_destroy(stream_));
}

}  // namespace weft::gpu
