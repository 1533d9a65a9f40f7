#include "weft/data/read/text_encoding.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft {
namespace {

void append_utf8(std::string& text, u32 point) {
  if (point < 0x80) return text.push_back(static_cast<char>(point));
  const int tail = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  text.push_back(static_cast<char>((0xff80U >> tail) | (point >> (6 * tail))));
  for (int i = tail - 1; i >= 0; --i) {
    text.push_back(static_cast<char>(0x80 | ((point >> (6 * i)) & 0x3f)));
  }
}

class Utf16Stream : public ByteStream {
 public:
  Utf16Stream(std::unique_ptr<ByteStream> source, bool big_endian)
      : ByteStream(source->name()), source_(std::move(source)), big_endian_(big_endian) {}

 private:
  u64 read_some(char* bytes, u64 capacity) override {
    if (decoded_.empty()) decode();
    const u64 size = decoded_.copy(bytes, capacity);
    decoded_.erase(0, size);
    return size;
  }

  void decode() {
    std::array<unsigned char, 1 << 14> units;
    const u64 size = source_->read(reinterpret_cast<char*>(units.data()), units.size());
    bool valid = size % 2 == 0;
    for (u64 i = 0; valid && i < size; i += 2) {
      const u32 unit = big_endian_ ? units[i] << 8 | units[i + 1] : units[i + 1] << 8 | units[i];
      valid = (unit >> 10 == 0x37) == (lead_ != 0);
      if (unit >> 10 == 0x36) {
        lead_ = unit;
      } else {
        append_utf8(decoded_,
                    lead_ != 0 ? 0x10000 + ((lead_ & 0x3ff) << 10) + (unit & 0x3ff) : unit);
        lead_ = 0;
      }
    }
    if (!valid || (size < units.size() && lead_ != 0)) {
      fail(ErrorCode::bad_input, "{} is cut short or is not valid UTF-16; see --encoding", name());
    }
  }

  std::unique_ptr<ByteStream> source_;
  bool big_endian_;
  u32 lead_ = 0;  ///< The first half of a surrogate pair.
  std::string decoded_;
};

void refuse_foreign_format(ByteStream& stream) {
  using namespace std::string_view_literals;
  struct Foreign {
    std::string_view magic;
    const char* what;
    size_t offset = 0;
  };
  static constexpr Foreign kFormats[] = {
      {"PK\x03\x04", "a zip archive or an Excel workbook; unpack it or save it as CSV"},
      {"\xd0\xcf\x11\xe0", "an Excel workbook; save it as CSV"},
      {"\xfd\x37zXZ", "compressed with xz; pipe it through xzcat, or use gzip or zstd"},
      {"1AY&SY", "compressed with bzip2; pipe it through bzcat, or use gzip or zstd", 4},
      {"ustar\0"sv, "a tar archive; unpack it", 257},
      {"ustar  \0"sv, "a tar archive; unpack it", 257},
      {"SQLite format 3", "an SQLite database; export a table as CSV"},
      {"\x89HDF", "an HDF5 file; save it as CSV or Parquet"},
      {"\x80\x04\x95", "a Python pickle; save it as CSV or Parquet"},
      {"\x80\x05\x95", "a Python pickle; save it as CSV or Parquet"},
      {"[{", "JSON; save it as CSV"},
      {"[\n", "JSON; save it as CSV"},
      {"{\n", "JSON; save it as CSV"},
      {"\xff\xfe\0\0"sv, "UTF-32; save it as UTF-8"},
      {"\0\0\xfe\xff"sv, "UTF-32; save it as UTF-8"},
      {"\x93NUMPY", "a NumPy array; save it as CSV"},
      {"ARROW1", "an Arrow file; save it as CSV or Parquet"},
      {"{\"", "JSON; save it as CSV"}};
  for (const auto& [magic, what, offset] : kFormats) {
    const std::string_view head = stream.peek(offset + magic.size());
    if (head.size() == offset + magic.size() && head.ends_with(magic)) {
      fail(ErrorCode::bad_input, "{} is {}", stream.name(), what);
    }
  }
}

}  // namespace

Encoding encoding_named(const std::string& name) {
  const std::string lower = lowered(name);
  if (lower.empty()) return Encoding::detect;
  if (is_one_of(lower, "utf-8 utf8")) return Encoding::utf8;
  if (is_one_of(lower, "utf-16 utf16")) return Encoding::utf16;
  require(is_one_of(lower, "latin-1 latin1 iso-8859-1 windows-1252 cp1252"),
          "--encoding must be utf-8, utf-16 or latin-1, not {}", shown(name));
  return Encoding::latin1;
}

std::unique_ptr<ByteStream> text_bytes(std::unique_ptr<ByteStream> stream, Encoding& encoding) {
  refuse_foreign_format(*stream);
  const std::string head(stream->peek(1024));
  std::array<u64, 2> zeros{};
  for (size_t i = 0; i < head.size(); ++i) zeros[i % 2] += head[i] == '\0';

  const bool marked = head.starts_with("\xff\xfe") || head.starts_with("\xfe\xff");
  // Without a mark, UTF-16 shows in the zero half of each ASCII character.
  const auto [few, many] = std::minmax(zeros[0], zeros[1]);
  if (encoding == Encoding::detect && (marked || (many > head.size() / 4 && few <= many / 16))) {
    encoding = Encoding::utf16;
  }
  if (encoding == Encoding::utf16) {
    const bool big_endian = marked ? head[0] == '\xfe' : zeros[0] > zeros[1];
    stream = std::make_unique<Utf16Stream>(std::move(stream), big_endian);
  } else if (encoding == Encoding::detect && few + many > 2 + head.size() / 16) {
    fail(ErrorCode::bad_input, "{} is not text: it is full of zero bytes", stream->name());
  }
  if (std::array<char, 3> mark; stream->peek(3) == "\xef\xbb\xbf") stream->read(mark.data(), 3);
  return stream;
}

size_t valid_utf8_prefix(std::string_view text) {
  size_t at = 0;
  while (at < text.size()) {
    if (std::array<u64, 4> words; text.size() - at >= sizeof words) {
      std::memcpy(words.data(), text.data() + at, sizeof words);
      if (((words[0] | words[1] | words[2] | words[3]) & 0x8080808080808080) == 0) {
        at += sizeof words;
        continue;
      }
    }
    while (at < text.size() && (text[at] & 0x80) == 0) ++at;
    if (at == text.size()) break;
    const u32 lead = static_cast<unsigned char>(text[at]);
    const size_t tail = lead >= 0xf0 ? 3 : lead >= 0xe0 ? 2 : 1;
    if (lead < 0xc2 || lead > 0xf4 || at + tail >= text.size()) return at;
    u32 point = lead & (0x3f >> tail);
    for (size_t i = 1; i <= tail; ++i) {
      if ((text[at + i] & 0xc0) != 0x80) return at;
      point = point << 6 | (text[at + i] & 0x3f);
    }
    constexpr u32 kLeast[] = {0, 0x80, 0x800, 0x10000};
    if (point < kLeast[tail] || point > 0x10ffff || point >> 11 == 0x1b) return at;
    at += tail + 1;
  }
  return at;
}

std::string latin1_to_utf8(std::string_view text) {
  static constexpr std::u16string_view kFrom0x80 =
      u"€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ";
  static_assert(kFrom0x80.size() == 32);
  std::string result;
  for (const char c : text) {
    const u32 byte = static_cast<unsigned char>(c);
    append_utf8(result, byte >> 5 == 4 ? kFrom0x80[byte - 0x80] : byte);
  }
  return result;
}

std::string repair_utf8(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    result += valid_utf8_prefix(line) == line.size() ? std::string(line) : latin1_to_utf8(line);
    text.remove_prefix(line.size());
  }
  return result;
}

}  // namespace weft
