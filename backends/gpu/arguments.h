#pragma once

#include <algorithm>
#include <array>
#include <cstring>

#include "weft/runtime/dialect/parameter_block.h"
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

/// The one argument of a kernel's shared form.
class SharedArguments {
 public:
  SharedArguments() = default;
  SharedArguments(const SharedArguments&) = delete;
  SharedArguments& operator=(const SharedArguments&) = delete;

  void add(u32 groups, PackedArguments& arguments) {
    stride_ = round_up(std::max<std::size_t>(arguments.bytes(), 1), sizeof(u64));
    std::memcpy(&block_[launches_ * sizeof groups], &groups, sizeof groups);
    std::memcpy(&block_[dialect::kGroupCountBytes + launches_++ * stride_], arguments.block(),
                arguments.bytes());
    most_groups_ = std::max(most_groups_, groups);
  }

  bool is_full() const { return launches_ == dialect::launches_in_block(stride_); }
  u32 launches() const { return launches_; }
  u32 most_groups() const { return most_groups_; }

  void** pointers() { return &pointer_; }
  void* block() { return block_.data(); }
  std::size_t bytes() const {
    return dialect::kGroupCountBytes + dialect::launches_in_block(stride_) * stride_;
  }

 private:
  alignas(u64) std::array<std::byte, dialect::kMostBlockBytes> block_{};
  void* pointer_ = block_.data();
  std::size_t stride_ = sizeof(u64);
  u32 launches_ = 0;
  u32 most_groups_ = 0;
};

}  // namespace weft::gpu
