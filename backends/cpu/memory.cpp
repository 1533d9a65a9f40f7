#include "weft/backends/cpu/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "weft/backends/cpu/sanitizer.h"

namespace weft::cpu {
namespace {

/// AddressSanitizer guards only what comes from the heap.
bool is_mapped(u64 bytes) { return !WEFT_ADDRESS_SANITIZER && bytes >= kHugePageBytes; }

/// Random rows of a large table miss the TLB on small pages. The last, partial huge page stays
/// small, so nothing is wasted.
void* map_huge_pages(u64 bytes) {
  const u64 length = round_up(bytes, sysconf(_SC_PAGESIZE));
  void* mapped = mmap(nullptr, length + kHugePageBytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  const auto address = reinterpret_cast<std::uintptr_t>(mapped);
  const u64 lead = round_up(address, kHugePageBytes) - address;
  char* data = static_cast<char*>(mapped) + lead;
  if (lead > 0) munmap(mapped, lead);
  munmap(data + length, kHugePageBytes - lead);
  madvise(data, length, MADV_HUGEPAGE);  // Advice: a kernel without huge pages may decline it.
  return data;
}

void* allocate_on_heap(u64 bytes) {
  constexpr u64 kCacheLineBytes = 64;
  void* data = nullptr;
  return posix_memalign(&data, kCacheLineBytes, std::max<u64>(bytes, 1)) == 0 ? data : nullptr;
}

class HostBuffer final : public Buffer {
 public:
  HostBuffer(u64 bytes, std::shared_ptr<MemoryLedger> ledger)
      : Buffer(bytes, is_mapped(bytes) ? map_huge_pages(bytes) : allocate_on_heap(bytes)),
        ledger_(std::move(ledger)) {
    if (host_data() != nullptr) ledger_->add(bytes);
  }

  ~HostBuffer() override {
    if (host_data() == nullptr) return;
    ledger_->remove(bytes());
    if (is_mapped(bytes())) {
      munmap(host_data(), bytes());
    } else {
      std::free(host_data());
    }
  }

 private:
  std::shared_ptr<MemoryLedger> ledger_;
};

}  // namespace

std::shared_ptr<Buffer> allocate_buffer(u64 bytes, std::shared_ptr<MemoryLedger> ledger) {
  auto buffer = std::make_shared<HostBuffer>(bytes, std::move(ledger));
  return buffer->host_data() != nullptr ? buffer : nullptr;
}

}  // namespace weft::cpu
