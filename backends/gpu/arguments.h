#pragma once

#include <array>
#include <cstring>

#include "weft/support/fail.h"

namespace weft::gpu {

/// A kernel's arguments, as the block the device reads and as a pointer to each.
class PackedArguments {
 public:
  PackedArguments() = default;
  PackedArguments(const PackedArguments&) = delete;
  PackedArguments& operator=(const PackedArguments&) = delete;

  /// Adds the low `bytes` bytes of `bits`, aligned to their size.
  void add(u64 bits, std::size_t bytes) {
    require(count_ < kMostArguments, "a kernel takes at most {} arguments", kMostArguments);
    const std::size_t offset = round_up(bytes_, bytes);
    std::memset(&block_[bytes_], 0, offset - bytes_);
    pointers_[count_++] = std::memcpy(&block_[offset], &bits, bytes);
    bytes_ = offset + bytes;
  }

  void** pointers() { return pointers_.data(); }
  void* block() { return block_.data(); }
  std::size_t bytes() const { return bytes_; }

 private:
  static constexpr std::size_t kMostArguments = 64;
  alignas(u64) std::array<std::byte, kMostArguments * sizeof(u64)> block_;
  std::array<void*, kMostArguments> pointers_;
  std::size_t count_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace weft::gpu
