#pragma once

#include <string>
#include <vector>

#include "weft/support/file.h"

namespace weft {

/// Keeps other runs on this machine from taking some paths as their outputs, while it lives. It
/// makes no file, so a kill leaves none.
class OutputClaims {
 public:
  OutputClaims() = default;
  OutputClaims(OutputClaims&&) = default;
  OutputClaims& operator=(OutputClaims&& other) noexcept {
    folders_.swap(other.folders_);
    return *this;
  }
  ~OutputClaims();

  /// Throws if another run has it.
  void add(const std::string& path);

 private:
  std::vector<File> folders_;
};

/// Every path that a command reads or writes. Empty paths are passed over.
class CommandFiles {
 public:
  CommandFiles& reads(const std::vector<std::string>& paths);
  /// `role` names it in errors, as in "the log".
  CommandFiles& writes(std::string role, std::string path);
  /// For a path that is not always written, or is made as a folder: it is only kept apart.
  CommandFiles& may_write(std::string role, std::string path);

  /// Throws if an output cannot be written, or is an input or another output under any name.
  /// Standard output and standard error count, where they lead to files.
  void check() const;
  /// Checks, and claims the outputs.
  [[nodiscard]] OutputClaims claim() const;

 private:
  struct Output {
    std::string role;
    std::string path;
    bool is_certain;
  };

  std::vector<std::string> inputs_;
  std::vector<Output> outputs_;
};

/// Whether two paths lead to one file, or would once it is written.
bool is_same_place(const std::string& a, const std::string& b);

}  // namespace weft
