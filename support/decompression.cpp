#include <archive.h>
#include <archive_entry.h>
#include <zlib.h>

#include <algorithm>
#include <exception>
#include <vector>

#include "weft/support/byte_stream.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft {
namespace {

constexpr u64 kPackedBlock = 1 << 16;
constexpr int kMostLayers = 3;

/// What some other stream's bytes expand to.
class ExpandedStream : public ByteStream {
 protected:
  ExpandedStream(std::unique_ptr<ByteStream> source, const ByteStream& stored)
      : ByteStream(source->name()), source_(std::move(source)), stored_(stored) {}

  virtual u64 expand(char* bytes, u64 capacity) = 0;

  std::string_view next_block() {
    return {block_.data(), source_->read(block_.data(), block_.size())};
  }
  [[noreturn]] void fail_damaged(const char* reason) const {
    fail(ErrorCode::bad_input, "{} is damaged and cannot be decompressed: {}", name(), reason);
  }

 private:
  u64 read_some(char* bytes, u64 capacity) final {
    if (position() > kFreeExpansion && position() / kMostExpansion > stored_.position()) {
      fail(ErrorCode::bad_input,
           "{} expands to more than the limit of {} times its size; if that is right, unpack it",
           name(), kMostExpansion);
    }
    return expand(bytes, std::min<u64>(capacity, 1 << 24));
  }

  std::unique_ptr<ByteStream> source_;
  const ByteStream& stored_;  ///< The outermost layer.
  std::vector<char> block_ = std::vector<char>(kPackedBlock);
};

/// libarchive reads gzip too, but does not check its CRC, and would pass damaged rows on.
class GzipStream : public ExpandedStream {
 public:
  GzipStream(std::unique_ptr<ByteStream> source, const ByteStream& stored)
      : ExpandedStream(std::move(source), stored) {
    if (inflateInit2(&state_, MAX_WBITS + 16) != Z_OK) throw std::bad_alloc();
  }
  ~GzipStream() override { inflateEnd(&state_); }

 private:
  u64 expand(char* bytes, u64 capacity) override {
    while (true) {
      if (input_.empty()) input_ = next_block();
      const bool starved = input_.empty();
      if (!in_member_) {
        if (starved) return 0;
        // Tape and archive tools pad the end with zeros.
        input_.remove_prefix(std::min(input_.find_first_not_of('\0'), input_.size()));
        if (input_.empty()) continue;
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
      in_member_ = status != Z_STREAM_END;
      input_.remove_prefix(input_.size() - state_.avail_in);
      if (state_.avail_out < capacity) return capacity - state_.avail_out;
      if (starved && in_member_) fail_damaged("it is cut short");
    }
  }

  z_stream state_{};
  std::string_view input_;
  bool in_member_ = true;
};

/// A compressed file, or the one file in an archive.
class ArchiveStream : public ExpandedStream {
 public:
  ArchiveStream(std::unique_ptr<ByteStream> source, const ByteStream& stored,
                int (*support)(archive*))
      : ExpandedStream(std::move(source), stored) {
    if (!archive_) throw std::bad_alloc();
    support(archive_.get());
    archive_read_support_format_raw(archive_.get());
    archive_read_support_format_empty(archive_.get());
    check(archive_read_open(archive_.get(), this, nullptr, feed, nullptr));
    file_ = next_file().value_or("");
    if (file_ == "[Content_Types].xml" || file_ == "mimetype" || file_.starts_with("xl/") ||
        file_.starts_with("docProps/")) {
      fail(ErrorCode::bad_input, "{} is an Excel or OpenDocument workbook; save it as CSV", name());
    }
    if (!file_.empty() && archive_format(archive_.get()) != ARCHIVE_FORMAT_RAW)
      rename(name() + " (" + printable(file_) + ")");
  }

 private:
  static la_ssize_t feed(archive*, void* self, const void** bytes) {
    auto& stream = *static_cast<ArchiveStream*>(self);
    try {
      const std::string_view block = stream.next_block();
      *bytes = block.data();
      return static_cast<la_ssize_t>(block.size());
    } catch (...) {
      stream.thrown_ = std::current_exception();  // It must not pass through C.
      return ARCHIVE_FATAL;
    }
  }

  la_ssize_t check(la_ssize_t status) const {
    if (thrown_) std::rethrow_exception(thrown_);
    const char* const reason = archive_error_string(archive_.get());
    if (status < 0) fail_damaged(reason != nullptr ? reason : "it is cut short");
    return status;
  }

  std::optional<std::string> next_file() {
    for (archive_entry* entry = nullptr;;) {
      const int status = archive_read_next_header(archive_.get(), &entry);
      // A name that the locale cannot hold is only a warning.
      if (check(status == ARCHIVE_WARN ? ARCHIVE_OK : status) == ARCHIVE_EOF) return std::nullopt;
      const char* const stated = archive_entry_pathname(entry);
      const std::string path = stated != nullptr ? stated : "a file";
      if (archive_entry_is_data_encrypted(entry) != 0) {
        fail(ErrorCode::bad_input, "{} needs a password; unpack it", name());
      }
      if (archive_entry_filetype(entry) == AE_IFREG &&
          !is_side_file(path.substr(path.rfind('/') + 1))) {
        return path;
      }
      // Left to libarchive, a side file would be expanded to its end, however far that is.
      std::vector<char> unused(kPackedBlock);
      while (const u64 size =
                 check(archive_read_data(archive_.get(), unused.data(), unused.size()))) {
        if ((side_bytes_ += size) > kFreeExpansion) fail_damaged("its hidden files are too large");
      }
    }
  }

  u64 expand(char* bytes, u64 capacity) override {
    if (file_.empty()) return 0;
    if (const u64 size = check(archive_read_data(archive_.get(), bytes, capacity))) return size;
    if (const auto other = next_file()) {
      fail(ErrorCode::bad_input, "{} also holds {}; unpack it, and name the files to read", name(),
           shown(*other));
    }
    return 0;
  }

  std::unique_ptr<archive, decltype(&archive_read_free)> archive_{archive_read_new(),
                                                                  archive_read_free};
  std::exception_ptr thrown_;
  std::string file_;  ///< Empty if there is none.
  u64 side_bytes_ = 0;
};

/// Plain files do not go through libarchive, which would copy them and read far ahead in a pipe.
auto* support_for(ByteStream& stream) {
  using namespace std::string_view_literals;
  static constexpr std::pair<std::string_view, int (*)(archive*)> kMagic[] = {
      {"PK\x03\x04", archive_read_support_format_zip_streamable},
      {"\xfd\x37zX", archive_read_support_filter_xz},
      {"\x28\xb5\x2f\xfd", archive_read_support_filter_zstd},
      {"\x50\x2a\x4d\x18", archive_read_support_filter_zstd},  // As parallel compressors begin.
      {"\x04\x22\x4d\x18", archive_read_support_filter_lz4},
      {"BZh", archive_read_support_filter_bzip2}};
  for (const auto& [magic, support] : kMagic) {
    if (stream.peek(magic.size()) != magic) continue;
    // A header could start with those letters too, but not go on with the mark of a block or the
    // end.
    if (magic != "BZh" || stream.peek(10).ends_with("1AY&SY") ||
        stream.peek(10).ends_with("\x17rE8P\x90"))
      return support;
  }
  // A tar begins with a name that is padded with zeros.
  const bool is_tar = stream.peek(100).ends_with('\0') && stream.peek(262).ends_with("ustar");
  return is_tar ? archive_read_support_format_tar : nullptr;
}

}  // namespace

bool is_side_file(std::string_view name) { return name.starts_with('.') || name.starts_with('_'); }

std::unique_ptr<ByteStream> decompressed(std::unique_ptr<ByteStream> stream) {
  const ByteStream& stored = *stream;
  for (int layer = 0;; ++layer) {
    const bool is_gzip = stream->peek(2) == "\x1f\x8b";
    auto* const support = is_gzip ? nullptr : support_for(*stream);
    if (!is_gzip && support == nullptr) return stream;
    if (layer == kMostLayers) {
      fail(ErrorCode::bad_input, "{} is packed in more than the limit of {} layers", stream->name(),
           kMostLayers);
    }
    if (is_gzip) {
      stream = std::make_unique<GzipStream>(std::move(stream), stored);
    } else {
      stream = std::make_unique<ArchiveStream>(std::move(stream), stored, support);
    }
  }
}

}  // namespace weft
