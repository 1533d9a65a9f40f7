#include "weft/support/byte_stream.h"

#include <zlib.h>
#include <zstd.h>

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

/// Drives a decompressor over any number of frames, and refuses a file that ends inside one.
class CompressedStream : public ByteStream {
 protected:
  explicit CompressedStream(std::unique_ptr<ByteStream> source)
      : ByteStream(source->name()), source_(std::move(source)) {}

  /// Takes from the front of `input_`, sets `in_frame_`, and returns the bytes it made.
  virtual u64 expand(char* bytes, u64 capacity) = 0;

  [[noreturn]] void fail_damaged(const char* reason) const {
    fail(ErrorCode::bad_input, "{} is damaged and cannot be decompressed: {}", name(), reason);
  }

  std::string_view input_;
  bool in_frame_ = true;

 private:
  u64 read_some(char* bytes, u64 capacity) override {
    while (true) {
      if (input_.empty()) input_ = {buffer_.data(), source_->read(buffer_.data(), buffer_.size())};
      const bool starved = input_.empty();
      if (starved && !in_frame_) return 0;
      if (const u64 size = expand(bytes, std::min<u64>(capacity, 1 << 30))) return size;
      if (starved && in_frame_) fail_damaged("it is cut short");
    }
  }

  std::unique_ptr<ByteStream> source_;
  std::vector<char> buffer_ = std::vector<char>(1 << 16);
};

class GzipStream : public CompressedStream {
 public:
  explicit GzipStream(std::unique_ptr<ByteStream> source) : CompressedStream(std::move(source)) {
    if (inflateInit2(&state_, MAX_WBITS + 16) != Z_OK) throw std::bad_alloc();
  }
  ~GzipStream() override { inflateEnd(&state_); }

 private:
  u64 expand(char* bytes, u64 capacity) override {
    if (!in_frame_) {
      // Tape and archive tools pad the end with zeros.
      input_.remove_prefix(std::min(input_.find_first_not_of('\0'), input_.size()));
      if (input_.empty()) return 0;
      inflateReset(&state_);
    }
    state_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(input_.data()));
    state_.avail_in = input_.size();
    state_.next_out = reinterpret_cast<Bytef*>(bytes);
    state_.avail_out = capacity;
    const int status = inflate(&state_, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
      fail_damaged(state_.msg != nullptr ? state_.msg : zError(status));
    }
    in_frame_ = status != Z_STREAM_END;
    input_.remove_prefix(input_.size() - state_.avail_in);
    return capacity - state_.avail_out;
  }

  z_stream state_{};
};

class ZstdStream : public CompressedStream {
 public:
  explicit ZstdStream(std::unique_ptr<ByteStream> source) : CompressedStream(std::move(source)) {
    if (state_ == nullptr) throw std::bad_alloc();
  }
  ~ZstdStream() override { ZSTD_freeDCtx(state_); }

 private:
  u64 expand(char* bytes, u64 capacity) override {
    ZSTD_inBuffer in{input_.data(), input_.size(), 0};
    ZSTD_outBuffer out{bytes, capacity, 0};
    const size_t status = ZSTD_decompressStream(state_, &out, &in);
    if (ZSTD_isError(status) != 0) fail_damaged(ZSTD_getErrorName(status));
    in_frame_ = status != 0;
    input_.remove_prefix(in.pos);
    return out.pos;
  }

  ZSTD_DCtx* state_ = ZSTD_createDCtx();
};

}  // namespace

u64 ByteStream::fill(char* bytes, u64 capacity) {
  u64 size = 0;
  while (size < capacity && !ended_) {
    const u64 step = read_some(bytes + size, capacity - size);
    ended_ = step == 0;
    size += step;
  }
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

std::unique_ptr<ByteStream> decompressed(std::unique_ptr<ByteStream> stream) {
  const std::string_view magic = stream->peek(4);
  if (magic.starts_with("\x1f\x8b")) return std::make_unique<GzipStream>(std::move(stream));
  // Parallel compressors begin with a skippable frame, whose magic is the second.
  if (magic == "\x28\xb5\x2f\xfd" || magic == "\x50\x2a\x4d\x18") {
    return std::make_unique<ZstdStream>(std::move(stream));
  }
  return stream;
}

}  // namespace weft
