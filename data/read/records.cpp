#include "weft/data/read/records.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "weft/data/limits.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft {
namespace {

static_assert(std::endian::native == std::endian::little);
constexpr u64 kEachByte = 0x0101010101010101;

/// The top bit of each byte of `word` that equals `c`.
u64 bytes_equal(u64 word, char c) {
  const u64 difference = word ^ (kEachByte * static_cast<unsigned char>(c));
  return ~(((difference & kEachByte * 0x7f) + kEachByte * 0x7f) | difference) & kEachByte * 0x80;
}

u64 word_at(const char* at) {
  u64 word = 0;
  std::memcpy(&word, at, sizeof word);
  return word;
}

u64 count_lines(std::string_view text) {
  u64 count = 0;
  size_t at = 0;
  for (; at + 8 <= text.size(); at += 8) {
    count += (bytes_equal(word_at(text.data() + at), '\n') >> 7) * kEachByte >> 56;
  }
  return count + std::count(text.begin() + at, text.end(), '\n');
}

bool is_padding(char c, std::string_view separator) {
  return c == ' ' || (c == '\t' && separator[0] != '\t');
}

/// Where a cell that starts with a quote ends. A quote that does not enclose its whole cell, as in
/// `"Weird Al" Yankovic`, is ordinary text.
struct QuotedCell {
  enum { enclosed, ordinary, needs_more } kind;
  size_t close = 0;
  size_t end = 0;
};

QuotedCell scan_quoted(std::string_view text, std::string_view separator) {
  const std::string_view window = text.substr(0, 2 * kMaxCellBytes);
  for (size_t at = 1;; at += 2) {
    at = window.find('"', at);
    if (at == std::string_view::npos) {
      return {window.size() == text.size() ? QuotedCell::needs_more : QuotedCell::ordinary};
    }
    if (at + 1 < text.size() && text[at + 1] == '"') continue;
    size_t end = at + 1;
    if (separator != " ") {
      while (end < text.size() && is_padding(text[end], separator)) ++end;
    }
    if (end < text.size() && (text[end] == '\n' || text.substr(end).starts_with(separator))) {
      return {QuotedCell::enclosed, at, end};
    }
    return {text.size() - end < separator.size() ? QuotedCell::needs_more : QuotedCell::ordinary};
  }
}

bool starts_cell(std::string_view before, std::string_view separator) {
  while (!before.empty() && !before.ends_with(separator) && is_padding(before.back(), separator)) {
    before.remove_suffix(1);
  }
  return before.empty() || before.back() == '\n' || before.ends_with(separator);
}

/// The length of the whole records at the start of `text`.
size_t last_record_end(std::string_view text, std::string_view separator, bool is_all) {
  size_t end = 0;
  for (size_t at = 0;;) {
    const size_t quote = separator.empty() ? std::string_view::npos : text.find('"', at);
    const size_t newline = text.substr(at, quote - at).rfind('\n');
    if (newline != std::string_view::npos) end = at + newline + 1;
    if (quote == std::string_view::npos) return end;
    at = quote + 1;
    if (!starts_cell(text.substr(0, quote), separator)) continue;
    const QuotedCell cell = scan_quoted(text.substr(quote), separator);
    if (cell.kind == QuotedCell::needs_more && !is_all) return end;
    if (cell.kind == QuotedCell::enclosed) at = quote + cell.end;
  }
}

}  // namespace

RecordText::RecordText(std::string text, u64 first_line)
    : padded_(std::move(text)), first_line_(first_line) {
  padded_.append(kPadding, '\n');
}

std::optional<u64> RecordText::decode(Encoding encoding, const std::string& file_name) {
  if (encoding == Encoding::latin1) {
    padded_ = latin1_to_utf8(padded_);
    return std::nullopt;
  }
  const size_t valid = valid_utf8_prefix(padded_);
  if (valid == padded_.size()) return std::nullopt;
  const u64 line = first_line_ + count_lines(view().substr(0, valid));
  if (encoding != Encoding::detect) {
    fail(ErrorCode::bad_input, "{} line {} is not valid UTF-8; try --encoding latin-1", file_name,
         line);
  }
  padded_ = repair_utf8(padded_);
  return line;
}

RecordCutter::RecordCutter(std::unique_ptr<ByteStream> stream, Encoding encoding)
    : encoding_(encoding), stream_(text_bytes(std::move(stream), encoding_)) {}

bool RecordCutter::ended() {
  fill(1);
  return buffer_.empty();
}

void RecordCutter::fill(u64 bytes) {
  while (!drained_ && buffer_.size() < bytes) {
    const size_t held = buffer_.size();
    const u64 wanted = std::max<u64>(bytes - held, 4096);
    buffer_.reserve(held + wanted + 1 + RecordText::kPadding);
    buffer_.resize(held + wanted);
    const u64 size = stream_->read(buffer_.data() + held, wanted);
    drained_ = size < wanted;

    char* out = buffer_.data() + held;
    for (std::string_view rest(out, size); !rest.empty();) {
      if (std::exchange(after_return_, false) && rest[0] == '\n') rest.remove_prefix(1);
      const size_t length = std::min(rest.find('\r'), rest.size());
      if (out != rest.data()) std::memmove(out, rest.data(), length);
      out += length;
      after_return_ = length < rest.size();
      if (after_return_) *out++ = '\n';
      rest.remove_prefix(length + after_return_);
    }
    buffer_.resize(out - buffer_.data());
    if (drained_ && !buffer_.empty() && buffer_.back() != '\n') buffer_.push_back('\n');
  }
}

u64 RecordCutter::whole_records(u64 bytes, std::string_view separator) {
  for (;; bytes *= 2) {
    fill(bytes);
    const std::string_view text = std::string_view(buffer_).substr(0, bytes);
    const bool is_all = drained_ && text.size() == buffer_.size();
    const u64 size = last_record_end(text, separator, is_all);
    if (size > 0 || is_all) return size;
    if (bytes >= kMaxRowBytes) {
      fail(ErrorCode::bad_input, "{} line {} is longer than the limit of {}", name(), line_,
           format_bytes(kMaxRowBytes));
    }
  }
}

RecordText RecordCutter::head() {
  u64 size = 0;
  for (u64 bytes = 1 << 16; bytes <= 1 << 22; bytes *= 4) {
    size = whole_records(bytes, "");
    if (count_lines({buffer_.data(), size}) >= 32) break;
  }
  RecordText text(buffer_.substr(0, size), line_);
  text.decode(encoding_, name());
  return text;
}

void RecordCutter::skip_lines(u64 count) {
  while (count > 0 && !ended()) {
    const u64 size = whole_records(1 << 16, "");
    size_t at = 0;
    for (; count > 0 && at < size; --count, ++line_) at = buffer_.find('\n', at) + 1;
    buffer_.erase(0, at);
  }
}

std::optional<RecordText> RecordCutter::next(u64 bytes, std::string_view separator) {
  const u64 size = whole_records(bytes, separator);
  if (size == 0) return std::nullopt;
  std::string text = std::exchange(buffer_, buffer_.substr(size));
  text.resize(size);
  const u64 first_line = std::exchange(line_, line_ + count_lines(text));
  return RecordText(std::move(text), first_line);
}

CellSplitter::CellSplitter(const RecordText& text, std::string_view separator)
    : at_(text.view().data()),
      end_(at_ + text.view().size()),
      separator_(separator),
      line_(text.first_line()) {}

inline const char* CellSplitter::plain_end(const char* at) const {
  while (true) {
    const u64 word = word_at(at);
    const u64 found = bytes_equal(word, separator_[0]) | bytes_equal(word, '\n');
    if (found == 0) {
      at += 8;
      continue;
    }
    at += std::countr_zero(found) / 8;
    if (separator_.size() == 1 || *at == '\n' ||
        std::string_view(at, end_ - at).starts_with(separator_)) {
      return at;
    }
    ++at;
  }
}

const char* CellSplitter::take_quoted(const char* open, std::vector<std::string_view>& cells) {
  const std::string_view rest(open, end_ - open);
  const QuotedCell cell = scan_quoted(rest, separator_);
  if (cell.kind != QuotedCell::enclosed) {
    if (unclosed_quote_line_ == 0 && rest[rest.find_first_of("\"\n", 1)] == '\n') {
      unclosed_quote_line_ = line_;
    }
    return nullptr;
  }
  std::string_view inside = rest.substr(1, cell.close - 1);
  line_ += count_lines(inside);
  if (inside.find('"') != std::string_view::npos) {
    std::string& text = unescaped_.emplace_back();
    for (size_t i = 0; i < inside.size(); i += inside[i] == '"' ? 2 : 1) text.push_back(inside[i]);
    inside = text;
  }
  cells.push_back(trimmed(inside));
  return open + cell.end;
}

void CellSplitter::split(std::vector<std::string_view>& cells) {
  const char* at = at_;
  const size_t first = cells.size();
  for (; cells.size() - first <= kMaxColumns; at += separator_.size()) {
    const char* end = nullptr;
    // One comparison lets nearly every cell skip the tests for blanks and quotes.
    if (static_cast<unsigned char>(*at) <= '"') {
      while (is_padding(*at, separator_)) ++at;
      if (*at == '\n' && separator_ == " " && cells.size() > first) break;
      if (*at == '"') end = take_quoted(at, cells);
    }
    if (end == nullptr) {
      end = plain_end(at);
      const char* last = end;
      while (last > at && is_blank(last[-1])) --last;
      cells.emplace_back(at, last - at);
    }
    at = end;
    if (*at == '\n') break;
  }
  while (*at != '\n') ++at;
  at_ = at + 1;
  ++line_;
}

}  // namespace weft
