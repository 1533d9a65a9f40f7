#pragma once

#include <optional>
#include <string>
#include <utility>

#include "weft/runtime/base.h"

namespace weft {

/// Throws an io error: "cannot ACTION NAME: " and the reason in errno.
[[noreturn]] void fail_system(const char* action, const std::string& name);

/// An open file descriptor, with the name that its errors carry.
class File {
 public:
  File(int descriptor, std::string name) : descriptor_(descriptor), name_(std::move(name)) {}
  File(File&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)), name_(std::move(other.name_)) {}
  File& operator=(File&&) = delete;
  ~File();

  /// Opens for reading. "-" is standard input.
  static File open(const std::string& path);
  /// A file with no name, in `directory`, or else in TMPDIR or /var/tmp.
  static File temporary(std::string directory = "");

  int descriptor() const { return descriptor_; }
  const std::string& name() const { return name_; }
  /// Empty for a pipe or a device.
  std::optional<u64> size() const;

  /// Reads at `offset`, or from the current place. Returns 0 only at the end.
  u64 read(void* bytes, u64 capacity, std::optional<u64> offset) const;
  void write(const void* bytes, u64 size, std::optional<u64> offset) const;

 private:
  int descriptor_;
  std::string name_;
};

/// How messages name a path.
std::string name_of_path(const std::string& path);

}  // namespace weft
