#include "weft/support/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>

#include "weft/support/fail.h"

namespace weft {

/// The signal handler walks a list of these without a lock, so they are reused and never freed.
struct MappedFile::Range {
  std::atomic<bool> taken = true;
  std::atomic<char*> begin = nullptr;
  std::atomic<char*> end = nullptr;
  std::atomic<bool> lost_pages = false;
  Range* next = nullptr;
};

namespace {

std::atomic<MappedFile::Range*> mapped_ranges = nullptr;
struct sigaction earlier_bus_action;

void on_bus_error(int signal, siginfo_t* info, void* context) {
  const char* const address = info->si_code > 0 ? static_cast<char*>(info->si_addr) : nullptr;
  for (MappedFile::Range* range = mapped_ranges; range != nullptr; range = range->next) {
    char* const begin = range->begin;
    if (begin == nullptr || address < begin || address >= range->end) continue;
    range->lost_pages = true;
    if (::mmap(begin, range->end - begin, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
               0) != MAP_FAILED)
      return;
  }
  // It is the program's own.
  if ((earlier_bus_action.sa_flags & SA_SIGINFO) != 0)
    return earlier_bus_action.sa_sigaction(signal, info, context);
  sigaction(SIGBUS, &earlier_bus_action, nullptr);
  std::raise(SIGBUS);
}

MappedFile::Range& take_range() {
  [[maybe_unused]] static const int handles = [] {
    struct sigaction action {};
    action.sa_sigaction = on_bus_error;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    return sigaction(SIGBUS, &action, &earlier_bus_action);
  }();
  for (MappedFile::Range* range = mapped_ranges; range != nullptr; range = range->next) {
    if (!range->taken.exchange(true)) return *range;
  }
  auto* const range = new MappedFile::Range{.next = mapped_ranges};
  while (!mapped_ranges.compare_exchange_weak(range->next, range)) {
  }
  return *range;
}

}  // namespace

std::shared_ptr<MappedFile> MappedFile::map(const File& file, const FileStamp& stamp,
                                            IsIntact is_intact) {
  File own(::fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 0), file.name());
  void* const pages = ::mmap(nullptr, stamp.size, PROT_READ, MAP_PRIVATE, own.descriptor(), 0);
  if (pages == MAP_FAILED) return nullptr;
  return std::shared_ptr<MappedFile>(
      new MappedFile(std::move(own), stamp, std::move(is_intact), static_cast<char*>(pages)));
}

MappedFile::MappedFile(File file, const FileStamp& stamp, IsIntact is_intact, char* pages)
    : file_(std::move(file)),
      size_(stamp.size),
      intact_at_(stamp.nanoseconds),
      is_intact_(std::move(is_intact)),
      range_(take_range()) {
  range_.lost_pages = false;
  range_.end = pages + size_;
  range_.begin = pages;
}

MappedFile::~MappedFile() {
  ::munmap(range_.begin.exchange(nullptr), size_);
  range_.taken = false;
}

char* MappedFile::data() const { return range_.begin; }

void MappedFile::check() const {
  // A network file system may no longer know a file that was replaced, and its pages still hold.
  const FileStamp now = FileStamp::of(file_.descriptor())
                            .value_or(FileStamp{.size = size_, .nanoseconds = intact_at_});
  const bool was_touched = now.nanoseconds != intact_at_;
  if (!range_.lost_pages && now.size == size_ && (!was_touched || is_intact_({data(), size_}))) {
    if (was_touched) intact_at_ = now.nanoseconds;
    return;
  }
  range_.lost_pages = true;
  fail(ErrorCode::bad_input,
       "{} changed while it was in use; load it again, and replace it only by renaming another "
       "over it, as mv does",
       file_.name());
}

}  // namespace weft
