#include "weft/support/byte_stream.h"

#include <poll.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <vector>

#include "weft/support/fail.h"

namespace weft {
namespace {

class FileStream : public ByteStream {
 public:
  FileStream(std::shared_ptr<const File> file, std::string name, std::optional<u64> offset)
      : ByteStream(std::move(name)), file_(std::move(file)), offset_(offset) {}

 private:
  u64 read_some(char* bytes, u64 capacity) override {
    const u64 size = file_->read(bytes, capacity, offset_);
    if (offset_) *offset_ += size;
    return size;
  }

  std::shared_ptr<const File> file_;
  std::optional<u64> offset_;
};

class PipeStream : public ByteStream {
 public:
  PipeStream(std::shared_ptr<const File> file, std::string name)
      : ByteStream(std::move(name)), file_(std::move(file)) {}

  bool can_pause() const override { return true; }

 private:
  using Clock = std::chrono::steady_clock;

  u64 read_some(char* bytes, u64 capacity) override {
    if (std::exchange(was_idle_, false)) patience_ = std::chrono::milliseconds(2);
    return file_->read(bytes, capacity, std::nullopt);
  }

  /// Waits add up, so that a trickle pauses too.
  bool is_idle() override {
    const Clock::time_point start = Clock::now();
    pollfd pipe{.fd = file_->descriptor(), .events = POLLIN};
    const auto wait = std::chrono::ceil<std::chrono::milliseconds>(patience_);
    const bool idle = ::poll(&pipe, 1, static_cast<int>(wait.count())) <= 0;
    patience_ -= std::min(patience_, Clock::now() - start);
    was_idle_ = was_idle_ || idle;
    return idle;
  }

  std::shared_ptr<const File> file_;
  /// Long at first, since the layout is told from what comes before the first pause.
  Clock::duration patience_ = std::chrono::milliseconds(200);
  bool was_idle_ = false;
};

class MemoryStream : public ByteStream {
 public:
  MemoryStream(std::string bytes, std::string name)
      : ByteStream(std::move(name)), bytes_(std::move(bytes)) {}

 private:
  u64 read_some(char* bytes, u64 capacity) override {
    const u64 size = bytes_.copy(bytes, capacity, offset_);
    offset_ += size;
    return size;
  }

  std::string bytes_;
  u64 offset_ = 0;
};

}  // namespace

u64 ByteStream::fill(char* bytes, u64 size, u64 capacity, FunctionRef<bool(u64)> is_enough) {
  while (size < capacity && !ended_ && !is_enough(size)) {
    const u64 step = read_some(bytes + size, capacity - size);
    ended_ = step == 0;
    size += step;
    position_ += step;
  }
  return size;
}

u64 ByteStream::read(char* bytes, u64 capacity) {
  const u64 size = peeked_.copy(bytes, capacity);
  peeked_.erase(0, size);
  return fill(bytes, size, capacity, [](u64) { return false; });
}

u64 ByteStream::read_until_pause(char* bytes, u64 capacity) {
  const u64 size = peeked_.copy(bytes, capacity);
  peeked_.erase(0, size);
  return fill(bytes, size, capacity, [&](u64 held) { return held > 0 && is_idle(); });
}

std::string_view ByteStream::peek(u64 size) {
  if (const u64 held = peeked_.size(); held < size) {
    peeked_.resize(size);
    peeked_.resize(fill(peeked_.data(), held, size, [&](u64 filled) {
      return can_pause() && peeked_.find('\n') < filled && is_idle();
    }));
  }
  return std::string_view(peeked_).substr(0, size);
}

std::string ByteStream::read_all() {
  while (!ended_) peek(2 * peeked_.size() + 4096);
  return std::exchange(peeked_, {});
}

std::unique_ptr<ByteStream> open_bytes(const std::string& path) {
  return decompressed(file_bytes(std::make_shared<File>(File::open(path)), name_of_path(path)));
}

std::unique_ptr<ByteStream> file_bytes(std::shared_ptr<const File> file, std::string name,
                                       std::optional<u64> offset) {
  return std::make_unique<FileStream>(std::move(file), std::move(name), offset);
}

std::unique_ptr<ByteStream> live_bytes(std::shared_ptr<const File> file, std::string name) {
  if (file->size()) return file_bytes(std::move(file), std::move(name));
  return std::make_unique<PipeStream>(std::move(file), std::move(name));
}

std::unique_ptr<ByteStream> memory_bytes(std::string bytes, std::string name) {
  return std::make_unique<MemoryStream>(std::move(bytes), std::move(name));
}

}  // namespace weft
