#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string_view>

#include "weft/support/file_watch.h"

namespace weft {

/// A file's pages, read-only and shared with other processes. Where the file is cut short they read
/// as zeros, in place of SIGBUS, so whoever has used them must then call check().
class MappedFile {
 public:
  /// Judges the bytes of a file whose time has changed, which `touch` does too.
  using IsIntact = std::function<bool(std::string_view bytes)>;

  /// `stamp` is the file's from before it was checked. Null where the system cannot map it.
  static std::shared_ptr<MappedFile> map(const File& file, const FileStamp& stamp,
                                         IsIntact is_intact);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  char* data() const;
  /// Throws if the file has been written into. Another that was renamed over it does no harm.
  void check() const;

  struct Range;

 private:
  MappedFile(File file, const FileStamp& stamp, IsIntact is_intact, char* pages);

  File file_;
  u64 size_;
  mutable std::atomic<u64> intact_at_;
  IsIntact is_intact_;
  Range& range_;
};

}  // namespace weft
