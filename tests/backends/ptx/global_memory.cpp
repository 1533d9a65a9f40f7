#include "weft/tests/backends/ptx/global_memory.h"

#include <fmt/format.h>

#include <algorithm>

#include "weft/tests/backends/ptx/fault.h"

namespace weft::ptx {

void fail_access(Access access, u64 address, u64 bytes, std::string_view problem) {
  throw Fault(fmt::format("a {} of {} bytes at {:#x} {}",
                          access == Access::store ? "store" : "load", bytes, address, problem));
}

u64 GlobalMemory::allocate(u64 bytes) {
  // All ones are a NaN in every floating-point type.
  allocations_.push_back(std::make_unique<Allocation>(
      Allocation{std::vector(bytes, std::byte{0xff}), std::vector<char>(bytes)}));
  return kFirstAddress + (allocations_.size() - 1) * kSpacing;
}

u64 GlobalMemory::bytes_from(u64 address) const {
  const Allocation* allocation = find(address);
  const u64 size = allocation != nullptr ? allocation->data.size() : 0;
  return size - std::min(size, offset_of(address));
}

std::byte* GlobalMemory::data(u64 address) const {
  return find(address)->data.data() + offset_of(address);
}

void GlobalMemory::mark_written(u64 address, u64 bytes) {
  std::memset(find(address)->written.data() + offset_of(address), *kAllWritten, bytes);
}

void GlobalMemory::copy(u64 target, u64 source, u64 bytes) {
  std::memcpy(data(target), data(source), bytes);
  std::memcpy(find(target)->written.data() + offset_of(target),
              find(source)->written.data() + offset_of(source), bytes);
}

void GlobalMemory::begin_launch(bool has_read_only_loads) {
  ++launch_;
  tracks_promises_ = has_read_only_loads;
}

}  // namespace weft::ptx
