#include <archive.h>
#include <archive_entry.h>
#include <zlib.h>

#include <algorithm>
#include <clocale>
#include <exception>
#include <vector>

#include "weft/support/byte_stream.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft {
namespace {

constexpr u64 kPackedBlock = 1 << 16;
constexpr int kMostLayers = 3;

using Archive = std::unique_ptr<archive, decltype(&archive_read_free)>;

Archive new_archive() {
  Archive reader(archive_read_new(), archive_read_free);
  if (!reader) throw std::bad_alloc();
  for (auto* const support :
       {archive_read_support_filter_xz, archive_read_support_filter_zstd,
        archive_read_support_filter_lz4, archive_read_support_filter_bzip2,
        archive_read_support_format_zip_streamable, archive_read_support_format_tar,
        archive_read_support_format_raw, archive_read_support_format_empty})
    support(reader.get());
  return reader;
}

/// libarchive loses the names that the locale cannot hold, and with them what is a folder.
int read_archive_header(archive* reader, archive_entry*& entry, std::string& path) {
  static const locale_t kUnicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t before = uselocale(kUnicode);
  const int status = archive_read_next_header(reader, &entry);
  const bool has_entry = status == ARCHIVE_OK || status == ARCHIVE_WARN;
  const char* const stated = has_entry ? archive_entry_pathname(entry) : nullptr;
  uselocale(before);
  path = stated != nullptr ? stated : "a file";
  return has_entry ? ARCHIVE_OK : status;
}

/// Plain files do not go through libarchive, which would copy them and read far ahead in a pipe.
bool is_packed(ByteStream& stream) {
  const std::string_view head = stream.peek(512);
  if (head.find_first_not_of('\0') == std::string_view::npos) return false;
  const Archive reader = new_archive();
  archive_entry* entry = nullptr;
  // Only what unpacks can fail on so short a head.
  return archive_read_open_memory(reader.get(), head.data(), head.size()) != ARCHIVE_OK ||
         archive_read_next_header(reader.get(), &entry) != ARCHIVE_OK ||
         archive_filter_count(reader.get()) > 1 ||
         archive_format(reader.get()) != ARCHIVE_FORMAT_RAW;
}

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
        // Tape and archive tools pad the end with zeros, and a shell may add a line break.
        constexpr std::string_view kPadding("\0\r\n", 3);
        input_.remove_prefix(std::min(input_.find_first_not_of(kPadding), input_.size()));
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
  ArchiveStream(std::unique_ptr<ByteStream> source, const ByteStream& stored)
      : ExpandedStream(std::move(source), stored) {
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
    if (status >= 0) return status;
    const char* const stated = archive_error_string(archive_.get());
    const char* const reason = stated != nullptr ? stated : "it is cut short";
    const auto says = [&](const char* word) {
      return lowered(reason).find(word) != std::string::npos;
    };
    if (!says("memory") && !says("support")) fail_damaged(reason);
    fail(ErrorCode::bad_input, "{} is packed in a way that Weft cannot undo, so unpack it: {}{}",
         name(), reason,
         says("zstd") ? ". The limit of a window is 128 MiB, as from --long=27" : "");
  }

  std::optional<std::string> next_file() {
    for (archive_entry* entry = nullptr;;) {
      std::string path;
      if (check(read_archive_header(archive_.get(), entry, path)) == ARCHIVE_EOF)
        return std::nullopt;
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
        if ((side_bytes_ += size) <= kFreeExpansion) continue;
        fail(ErrorCode::bad_input, "{} has hidden files of more than the limit of {}; unpack it",
             name(), format_bytes(kFreeExpansion));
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

  Archive archive_ = new_archive();
  std::exception_ptr thrown_;
  std::string file_;  ///< Empty if there is none.
  u64 side_bytes_ = 0;
};

}  // namespace

bool is_side_file(std::string_view name) { return name.starts_with('.') || name.starts_with('_'); }

std::unique_ptr<ByteStream> decompressed(std::unique_ptr<ByteStream> stream) {
  const ByteStream& stored = *stream;
  for (int layer = 0;; ++layer) {
    const bool is_gzip = stream->peek(2) == "\x1f\x8b";
    if (!is_gzip && !is_packed(*stream)) return stream;
    if (layer == kMostLayers) {
      fail(ErrorCode::bad_input, "{} is packed in more than the limit of {} layers", stream->name(),
           kMostLayers);
    }
    if (is_gzip) {
      stream = std::make_unique<GzipStream>(std::move(stream), stored);
    } else {
      stream = std::make_unique<ArchiveStream>(std::move(stream), stored);
    }
  }
}

}  // namespace weft
