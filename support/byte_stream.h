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
  /// The same, but it also returns at a pause, once it has a byte.
  u64 read_until_pause(char* bytes, u64 capacity);
  /// The next bytes, which stay unread. Fewer than `size` only at the end, or at a pause after a
  /// whole line.
  std::string_view peek(u64 size);
  std::string read_all();
  /// How many bytes have been read or peeked at.
  u64 position() const { return position_; }
  bool ended() const { return ended_ && peeked_.empty(); }

  /// Only a pipe from live_bytes() does, and text that is decoded from one.
  virtual bool can_pause() const { return false; }
  /// Whether all that has come has been read, and the writer has sent no more for a moment.
  bool paused() { return !ended_ && peeked_.empty() && is_idle(); }

 protected:
  virtual bool is_idle() { return false; }
  /// Returns 0 only at the end.
  virtual u64 read_some(char* bytes, u64 capacity) = 0;
  void rename(std::string name) { name_ = std::move(name); }

 private:
  /// Adds to the `size` bytes that are there until it has `capacity`, or `is_enough` of them.
  u64 fill(char* bytes, u64 size, u64 capacity, FunctionRef<bool(u64)> is_enough);

  std::string name_;
  std::string peeked_;
  u64 position_ = 0;
  bool ended_ = false;
};

/// A file, or standard input for "-". It is decompressed if its content says so.
std::unique_ptr<ByteStream> open_bytes(const std::string& path);

/// The bytes as they are, from the file's current place, or from an offset if it is shared.
std::unique_ptr<ByteStream> file_bytes(std::shared_ptr<const File> file, std::string name,
                                       std::optional<u64> offset = std::nullopt);
/// The same, for a reader that acts on what has come when a pipe pauses.
std::unique_ptr<ByteStream> live_bytes(std::shared_ptr<const File> file, std::string name);
std::unique_ptr<ByteStream> memory_bytes(std::string bytes, std::string name);

/// Past its first kFreeExpansion bytes, a file may expand to kMostExpansion times its size.
constexpr u64 kFreeExpansion = u64{256} << 20;
constexpr u64 kMostExpansion = 1000;

/// Undoes gzip, zstd, xz, bzip2 and lz4, and opens a zip or tar archive of one file.
std::unique_ptr<ByteStream> decompressed(std::unique_ptr<ByteStream> stream);
/// True for what tools leave beside the data in a folder or an archive: _SUCCESS, .DS_Store.
bool is_side_file(std::string_view name);

}  // namespace weft
