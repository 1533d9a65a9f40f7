#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "weft/support/file.h"

namespace weft {

/// A file that appears at its path whole, on commit(), or not at all. Until then whatever was there
/// is untouched. A link is followed, and a device or pipe such as /dev/null is written in place.
class AtomicFile {
 public:
  explicit AtomicFile(const std::string& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  /// Continues after the previous write().
  void write(const void* bytes, u64 size);
  void write_at(u64 offset, const void* bytes, u64 size) { file_.write(bytes, size, offset); }
  void commit();

  const File& file() const { return file_; }

 private:
  File create(const std::string& name);

  std::string path_;
  std::string draft_path_;  ///< Empty while the draft has no name.
  bool in_place_ = false;
  File file_;
};

/// Whole or not at all.
void write_text_file(const std::string& path, std::string_view text);

/// Throws now if writing `path` later would fail.
void check_writable(const std::string& path);

/// Removes what a killed process left of its AtomicFile for `path`. None may be alive.
void remove_drafts_of(const std::string& path);

/// Where the links that `path` ends in lead, whether or not a file is there.
std::string without_links(const std::string& path);
/// A device, pipe or socket.
bool is_stream(const std::string& path);
/// Such as /dev/stdout or /dev/fd/3.
bool names_descriptor(const std::string& path);
/// Of the last part of `path`, and the same in every process.
u64 hash_of_file_name(const std::string& path);

}  // namespace weft
