#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "weft/support/file.h"

namespace weft {

/// Bytes read once, from first to last.
class ByteStream {
 public:
  explicit ByteStream(std::string name) : name_(std::move(name)) {}
  virtual ~ByteStream() = default;

  /// As messages show it: the path in quotes, or "standard input".
  const std::string& name() const { return name_; }

  /// Returns fewer than `capacity` bytes only at the end.
  u64 read(char* bytes, u64 capacity);
  /// The next bytes, which stay unread. Fewer than `size` only at the end.
  std::string_view peek(u64 size);
  std::string read_all();

 protected:
  /// Returns 0 only at the end.
  virtual u64 read_some(char* bytes, u64 capacity) = 0;

 private:
  u64 fill(char* bytes, u64 capacity);

  std::string name_;
  std::string peeked_;
  bool ended_ = false;
};

/// A file, or standard input for "-". gzip and zstd are recognised by content and decompressed.
std::unique_ptr<ByteStream> open_bytes(const std::string& path);

/// The bytes as they are, from the file's current place, or from an offset if it is shared.
std::unique_ptr<ByteStream> file_bytes(std::shared_ptr<const File> file, std::string name,
                                       std::optional<u64> offset = std::nullopt);
std::unique_ptr<ByteStream> memory_bytes(std::string bytes, std::string name);
std::unique_ptr<ByteStream> decompressed(std::unique_ptr<ByteStream> stream);

}  // namespace weft
