#include "weft/support/pages.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "weft/support/fail.h"

namespace weft {
namespace {

u64 whole_pages(u64 bytes) { return round_up(bytes, ::sysconf(_SC_PAGESIZE)); }

}  // namespace

PageStore::~PageStore() {
  for (const auto segment : segments_) ::munmap(segment.data(), segment.size());
}

void* PageStore::allocate_bytes(u64 bytes) {
  if (bytes == 0) return nullptr;
  bytes = whole_pages(bytes);
  const std::lock_guard lock(mutex_);
  if (bytes > unused_.size()) {
    const u64 growth = std::clamp<u64>(memory_bytes_ + file_bytes_, 1 << 16, 1 << 26);
    if (bytes >= growth) return map_segment(bytes).data();
    unused_ = map_segment(growth);
  }
  return std::exchange(unused_, unused_.subspan(bytes)).data();
}

std::span<std::byte> PageStore::map_segment(u64 bytes) {
  void* start = MAP_FAILED;
  if (memory_bytes_ + bytes <= memory_budget_) {
    start = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memory_bytes_ += bytes;
#ifdef MADV_HUGEPAGE
    if (start != MAP_FAILED) ::madvise(start, bytes, MADV_HUGEPAGE);
#endif
  } else {
    const File& file = file_ ? *file_ : file_.emplace(File::temporary(directory_));
    // Claiming the space now makes a full disk an error here, and not a signal at some later store.
    errno = ::posix_fallocate(file.descriptor(), file_bytes_, bytes);
    if (errno != 0) fail_system("write", file.name());
    start =
        ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.descriptor(), file_bytes_);
    file_bytes_ += bytes;
  }
  if (start == MAP_FAILED) {
    fail(ErrorCode::out_of_memory, "cannot get {} more for the encoded rows", format_bytes(bytes));
  }
  return segments_.emplace_back(static_cast<std::byte*>(start), bytes);
}

void PageStore::release(std::span<const std::byte> allocation) const {
  if (allocation.empty()) return;
  void* start = const_cast<std::byte*>(allocation.data());
  const u64 bytes = whole_pages(allocation.size());
#ifdef MADV_REMOVE
  if (spilled() && ::madvise(start, bytes, MADV_REMOVE) == 0) return;
#endif
  ::madvise(start, bytes, MADV_DONTNEED);
}

}  // namespace weft
