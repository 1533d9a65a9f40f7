#pragma once

#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>

#include "weft/runtime/tensor.h"

namespace weft {

/// What a kernel parameter takes.
enum class ArgumentKind : std::uint8_t { pointer, float32, int32, int64 };

/// A kernel argument: a scalar, or a tensor, which arrives as a pointer to its first element.
/// An absent tensor arrives as a pointer that the kernel must not follow.
struct Argument {
  Argument(const Tensor& tensor)
      : buffer(tensor ? &tensor.buffer() : nullptr), bits(tensor.word_offset()) {}
  Argument(float value) : kind(ArgumentKind::float32) { std::memcpy(&bits, &value, sizeof value); }
  Argument(u32 value) : kind(ArgumentKind::int32), bits(value) {}
  Argument(std::int32_t value) : Argument(static_cast<u32>(value)) {}
  Argument(u64 value) : kind(ArgumentKind::int64), bits(value) {}

  /// How many bytes of `bits` count. They are its first: every supported host is little-endian.
  std::size_t bytes() const {
    return kind == ArgumentKind::float32 || kind == ArgumentKind::int32 ? 4 : 8;
  }

  ArgumentKind kind = ArgumentKind::pointer;
  Buffer* buffer = nullptr;
  u64 bits = 0;  ///< The scalar, or the tensor's word_offset().
};

/// The largest work-group that every device runs.
inline constexpr u32 kMaxGroupSize = 256;

/// A one-dimensional launch of `groups` work-groups.
struct Grid {
  u64 groups = 0;
  u32 group_size = 1;
};

struct HostItem;

/// One kernel of a module.
struct KernelEntry {
  std::string_view name;
  std::span<const ArgumentKind> parameters;
  /// Runs one work-item on the host.
  void (*run_on_host)(const Argument* arguments, const HostItem& item) = nullptr;
};

/// Kernel files built for every backend, by the CMake function weft_add_kernels. It has static
/// lifetime. A form that was not built is empty.
struct Module {
  std::string_view name;
  std::span<const KernelEntry> kernels;
  std::string_view opencl_source;
  std::string_view cuda_fatbin;
  std::string_view hip_code_object;
};

/// A kernel loaded on one device, which owns it.
class Kernel {
 public:
  explicit Kernel(const KernelEntry& entry) : entry_(&entry) {}
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  virtual ~Kernel() = default;

  const KernelEntry& entry() const { return *entry_; }

 private:
  const KernelEntry* entry_;
};

}  // namespace weft
