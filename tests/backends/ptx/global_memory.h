#pragma once

#include <cstring>
#include <memory>
#include <string_view>
#include <vector>

#include "weft/runtime/base.h"

namespace weft::ptx {

/// What an access promises about the memory that it reaches.
enum class Access {
  load,
  store,
  /// ld.global.nc, which nvcc uses where RESTRICT says that nothing in the launch writes there.
  read_only_load,
};

/// Throws a Fault such as "a load of 8 bytes at ADDRESS is misaligned".
[[noreturn]] void fail_access(Access access, u64 address, u64 bytes, std::string_view problem);

/// A card's memory, which knows what has been written. Allocations lie far apart and their
/// addresses are never used again, so no overrun or stale pointer lands in another.
class GlobalMemory {
 public:
  /// Full of NaNs.
  u64 allocate(u64 bytes);
  void free(u64 address) { allocations_.at(number_of(address)).reset(); }
  /// The first address of the allocation that `address` would belong to.
  static u64 start_of(u64 address) { return address - offset_of(address); }
  /// From `address` to the end of its allocation, or 0 if it lies in none.
  u64 bytes_from(u64 address) const;

  /// For the host and the libraries, which keep within bytes_from().
  std::byte* data(u64 address) const;
  void mark_written(u64 address, u64 bytes);
  /// What was unwritten stays so.
  void copy(u64 target, u64 source, u64 bytes);

  /// Only a kernel with read-only loads can break their promise.
  void begin_launch(bool has_read_only_loads);

  /// The bytes of one access by a kernel, if it is sound.
  template <Access access, u64 bytes>
  std::byte* reach(u64 address) {
    Allocation* allocation = find(address);
    const u64 offset = offset_of(address);
    if (allocation == nullptr || offset + bytes > allocation->data.size()) {
      fail_access(access, address, bytes, "is out of bounds");
    }
    if (address % bytes != 0) fail_access(access, address, bytes, "is misaligned");
    char* written = &allocation->written[offset];
    if constexpr (access == Access::store) {
      std::memcpy(written, kAllWritten, bytes);
    } else if (std::memcmp(written, kAllWritten, bytes) != 0) {
      fail_access(access, address, bytes, "reads memory that nothing wrote");
    }
    if (access != Access::load && tracks_promises_) {
      keep_promise<access, bytes>(*allocation, address);
    }
    return &allocation->data[offset];
  }

 private:
  static constexpr u64 kFirstAddress = u64{1} << 60;
  static constexpr u64 kSpacing = u64{1} << 36;
  static constexpr const char* kAllWritten = "++++++++++++++++";

  struct Allocation {
    std::vector<std::byte> data;
    std::vector<char> written;  ///< For each byte.
    /// For each word, the last launch that stored there, or minus the last with a read-only load.
    std::vector<int> promises;
  };

  static u64 number_of(u64 address) { return (address - kFirstAddress) / kSpacing; }
  static u64 offset_of(u64 address) { return address % kSpacing; }

  Allocation* find(u64 address) const {
    return number_of(address) < allocations_.size() ? allocations_[number_of(address)].get()
                                                    : nullptr;
  }

  template <Access access, u64 bytes>
  void keep_promise(Allocation& allocation, u64 address) const {
    if (allocation.promises.empty())
      allocation.promises.resize(ceil_div(allocation.data.size(), 4));
    const int mark = access == Access::store ? launch_ : -launch_;
    int* words = &allocation.promises[offset_of(address) / 4];
    for (u64 word = 0; word < ceil_div(bytes, 4); ++word) {
      if (std::exchange(words[word], mark) == -mark) {
        fail_access(access, address, bytes,
                    "breaks RESTRICT: the launch both writes there and reads it as constant");
      }
    }
  }

  std::vector<std::unique_ptr<Allocation>> allocations_;
  int launch_ = 0;
  bool tracks_promises_ = false;
};

}  // namespace weft::ptx
