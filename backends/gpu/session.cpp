#include "weft/backends/gpu/session.h"

#include <fstream>
#include <map>

namespace weft::gpu {
namespace {

/// The drivers count these as used, though Linux gives them up to an allocation.
u64 page_cache_bytes(const std::string& meminfo) {
  std::ifstream file(meminfo);
  u64 bytes = 0;
  for (std::string word; file >> word;) {
    u64 kibibytes = 0;
    if (word == "Active(file):" || word == "Inactive(file):") file >> kibibytes;
    bytes += kibibytes << 10;
  }
  return bytes;
}

std::recursive_mutex& capture_mutex_of(u32 card) {
  static std::mutex mutex;
  // Sessions may outlive any static object.
  static auto& of_cards = *new std::map<u32, std::recursive_mutex>;
  const std::scoped_lock lock(mutex);
  return of_cards[card];
}

}  // namespace

void check(Status status, std::string_view action) {
  if (status == kSuccess) return;
  fail_in_driver(status == kOutOfMemory, action,
                 fmt::format("{} (error {})", status_text(status), static_cast<int>(status)));
}

void fail_in_driver(bool out_of_memory, std::string_view action, std::string_view reason) {
  forget_error();
  fail(out_of_memory ? ErrorCode::out_of_memory : ErrorCode::device, "{}: {}: {}{}", kBackendName,
       action, reason,
       out_of_memory ? ". Stop other programs on the card, or use a smaller batch or --backend cpu"
                     : "");
}

// A blocking stream would wait for whatever else the process runs on the default stream.
Session::Session(const Card& card)
    : captures_(capture_mutex_of(card.info.index)),
      meminfo_(card.meminfo),
      context_(static_cast<int>(card.info.index)) {
  const auto scope = enter();
  check(stream_create(&stream_, kNonBlockingStream), "making a stream");
}

u64 Session::free_bytes() const {
  const auto scope = enter();
  std::size_t free = 0;
  std::size_t total = 0;
  check(memory_info(&free, &total), "asking for free memory");
  if (meminfo_.empty()) return free;
  return std::min<u64>(free + page_cache_bytes(meminfo_), ledger_.room(total));
}

Session::~Session() {
  const auto scope = enter();
  static_cast<void>(stream_destroy(stream_));
}

}  // namespace weft::gpu
