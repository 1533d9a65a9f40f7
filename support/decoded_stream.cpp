#include "weft/support/decoded_stream.h"

#include <simdjson.h>
#include <unicode/ucsdet.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft {
namespace {

constexpr u64 kTextBlock = 1 << 16;
constexpr const char* kWestern = "WINDOWS-1252";
constexpr char kBadByte = '\xff';
// On ICU's scale, where ASCII is UTF-8 at 15.
constexpr int kLikely = 20;
constexpr int kCertain = 100;

/// The name of the encoding if ICU is at least so sure that it is one of Unicode's, or "". Its
/// guesses among code pages rest on prose, which a table is not.
std::string unicode_encoding_of(std::string_view text, int confidence) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUCharsetDetectorPointer detector(ucsdet_open(&status));
  ucsdet_setText(detector.getAlias(), text.data(), static_cast<int>(text.size()), &status);
  int count = 0;
  const UCharsetMatch** const matches = ucsdet_detectAll(detector.getAlias(), &count, &status);
  for (int i = 0; i < count && ucsdet_getConfidence(matches[i], &status) >= confidence; ++i) {
    const std::string_view name = ucsdet_getName(matches[i], &status);
    if (name.starts_with("UTF-")) return std::string(name);
  }
  return "";
}

/// Converts and removes the whole characters of `bytes`, and puts `mark` for each bad unit.
std::string convert_front(iconv_t converter, std::string& bytes, u64 unit, std::string_view mark) {
  std::string text(4 * bytes.size() + 16, '\0');
  char* in = bytes.data();
  char* out = text.data();
  size_t left = bytes.size();
  size_t room = text.size();
  while (iconv(converter, &in, &left, &out, &room) == static_cast<size_t>(-1) && errno == EILSEQ &&
         left >= unit && room > 0) {
    in += unit;
    left -= unit;
    out += mark.copy(out, 1);
    room -= mark.size();
  }
  bytes.erase(0, bytes.size() - left);
  text.resize(text.size() - room);
  return text;
}

iconv_t converter_from(const std::string& encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  require(reinterpret_cast<std::intptr_t>(converter) != -1,
          "--encoding takes a name that `iconv --list` shows, not {}", shown(encoding));
  return converter;
}

/// What `bytes` come to, less those that are not whole characters.
std::string valid_part(std::string bytes, const std::string& encoding) {
  const std::unique_ptr<void, decltype(&iconv_close)> converter(converter_from(encoding),
                                                                iconv_close);
  return convert_front(converter.get(), bytes, 1, "");
}

/// For text that is not plain ASCII. What a model remembers yields only to plain evidence. A stray
/// byte is none, and nor are a few characters of a two-byte code page, which can be UTF-8 by
/// chance.
std::string encoding_of(std::string sample, const std::string& remembered) {
  if (remembered == "UTF-8") sample = valid_part(std::move(sample), remembered);
  const std::string page =
      remembered.empty() || (remembered[0] | 0x20) == 'u' ? kWestern : remembered;
  const int confidence = valid_part("\xe0", page).empty() ? kCertain : kLikely;
  return unicode_encoding_of(sample, confidence) == "UTF-8" ? "UTF-8" : page;
}

bool is_ascii(std::string_view text) {
  u64 all = 0;
  for (u64 word = 0; text.size() >= sizeof word; text.remove_prefix(sizeof word)) {
    std::memcpy(&word, text.data(), sizeof word);
    all |= word;
  }
  for (const char c : text) all |= static_cast<unsigned char>(c);
  return (all & 0x8080808080808080) == 0;
}

}  // namespace

bool is_utf8(std::string_view text) { return simdjson::validate_utf8(text); }

DecodedStream::DecodedStream(std::unique_ptr<ByteStream> source, const std::string& given,
                             std::string remembered)
    : ByteStream(source->name()), source_(std::move(source)), remembered_(std::move(remembered)) {
  const std::string name = lowered(given);
  // Files that are called Latin-1 use its superset.
  if (is_one_of(name, "latin-1 latin1 iso-8859-1")) {
    start(kWestern);
  } else if (is_one_of(name, "utf-8 utf8 utf-8-sig")) {
    start("UTF-8");
  } else if (name.empty() || is_one_of(name, "utf-16 utf16")) {
    const std::string found = unicode_encoding_of(source_->peek(32), kLikely);
    // So short a start settles UTF-8 only by its mark.
    const bool is_settled =
        !found.empty() && (found != "UTF-8" || source_->peek(3) == kByteOrderMark);
    if (is_settled || !name.empty()) start(is_settled ? found : given);
  } else {
    start(given);
  }
}

DecodedStream::~DecodedStream() {
  if (converter_ != nullptr) iconv_close(converter_);
}

void DecodedStream::start(std::string encoding) {
  if (encoding != "UTF-8") converter_ = converter_from(encoding);
  encoding_ = std::move(encoding);
}

void DecodedStream::hold(u64 bytes) {
  const size_t size = held_.size();
  held_.resize(size + bytes);
  held_.resize(size + source_->read_until_pause(held_.data() + size, bytes));
}

void DecodedStream::convert_held() {
  const std::string name = lowered(encoding_);
  const u64 unit = name.starts_with("utf-16") ? 2 : name.starts_with("utf-32") ? 4 : 1;
  converted_ = converter_ == nullptr ? std::exchange(held_, {})
                                     : convert_front(converter_, held_, unit, {&kBadByte, 1});
}

u64 DecodedStream::read_some(char* bytes, u64 capacity) {
  if (converter_ == nullptr && converted_.empty()) {
    const std::string_view text(bytes, source_->read_until_pause(bytes, capacity));
    if (!encoding_.empty() || is_ascii(text)) return text.size();
    // ASCII is the same in all that are left, so the question comes with the first other byte.
    const size_t plain =
        std::ranges::find_if(text, [](char c) { return (c & 0x80) != 0; }) - text.begin();
    held_ = text.substr(plain);
    while (held_.size() < kTextBlock && !source_->ended() &&
           (held_.find('\n') == std::string::npos || !source_->paused()))
      hold(kTextBlock - held_.size());
    start(encoding_of(held_.substr(0, kTextBlock), remembered_));
    convert_held();
    if (plain > 0) return plain;
  }
  while (converted_.empty()) {
    const size_t left = held_.size();
    if (left < 16) hold(kTextBlock);
    if (held_.empty()) return 0;
    convert_held();
    if (converted_.empty() && held_.size() == left) {
      fail(ErrorCode::bad_input, "{} is cut short, or is not in {}; see --encoding", this->name(),
           encoding_);
    }
  }
  const u64 size = converted_.copy(bytes, capacity);
  converted_.erase(0, size);
  return size;
}

}  // namespace weft
