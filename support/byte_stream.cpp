#include "weft/support/byte_stream.h"

#include <algorithm>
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

u64 ByteStream::fill(char* bytes, u64 capacity) {
  u64 size = 0;
  while (size < capacity && !ended_) {
    const u64 step = read_some(bytes + size, capacity - size);
    ended_ = step == 0;
    size += step;
  }
  position_ += size;
  return size;
}

u64 ByteStream::read(char* bytes, u64 capacity) {
  const u64 size = peeked_.copy(bytes, capacity);
  peeked_.erase(0, size);
  return size + fill(bytes + size, capacity - size);
}

std::string_view ByteStream::peek(u64 size) {
  if (const u64 held = peeked_.size(); held < size) {
    peeked_.resize(size);
    peeked_.resize(held + fill(peeked_.data() + held, size - held));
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

std::unique_ptr<ByteStream> memory_bytes(std::string bytes, std::string name) {
  return std::make_unique<MemoryStream>(std::move(bytes), std::move(name));
}

}  // namespace weft
