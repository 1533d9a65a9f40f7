#pragma once

#include <optional>
#include <string>
#include <vector>

#include "weft/support/file.h"

namespace weft {

/// What any write to a regular file, or its replacement, changes.
struct FileStamp {
  u64 device = 0;
  u64 inode = 0;
  u64 size = 0;
  u64 nanoseconds = 0;

  /// Empty for all but a regular file. "-" is standard input.
  static std::optional<FileStamp> of(const std::string& path);
  static std::optional<FileStamp> of(int descriptor);

  bool is_same_file(const FileStamp& other) const {
    return device == other.device && inode == other.inode;
  }
  bool operator==(const FileStamp&) const = default;
};

[[noreturn]] void fail_changed(const std::string& name);

/// Runs `read`, and throws if one of the files changed meanwhile. That error takes the place of any
/// other, since half-written rows can look like any fault.
void read_unchanged(const std::vector<std::string>& paths, FunctionRef<void()> read);

}  // namespace weft
