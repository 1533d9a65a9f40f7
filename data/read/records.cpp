#include "weft/data/read/records.h"

#include <algorithm>
#include <array>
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
  char escape = '"';  ///< What stands before a quote inside: Spark and R write a backslash.
};

bool follows_backslash(std::string_view text, size_t quote) {
  return (quote - text.find_last_not_of('\\', quote - 1)) % 2 == 0;
}

QuotedCell scan_to_close(std::string_view text, std::string_view separator, char escape) {
  const std::string_view window = text.substr(0, 2 * kMaxCellBytes);
  for (size_t at = 1;; ++at) {
    at = window.find('"', at);
    if (at == std::string_view::npos) {
      return {window.size() == text.size() ? QuotedCell::needs_more : QuotedCell::ordinary};
    }
    if (escape == '"' ? text.substr(at).starts_with("\"\"") : follows_backslash(text, at)) {
      at += escape == '"';
      continue;
    }
    size_t end = at + 1;
    if (separator != " ") {
      while (end < text.size() && is_padding(text[end], separator)) ++end;
    }
    if (end < text.size() && (text[end] == '\n' || text.substr(end).starts_with(separator))) {
      return {QuotedCell::enclosed, at, end, escape};
    }
    return {text.size() - end < separator.size() ? QuotedCell::needs_more : QuotedCell::ordinary};
  }
}

/// True if the lines have one number of separators, and so are rows whatever quotes they hold.
bool are_whole_rows(std::string_view lines, std::string_view separator) {
  std::optional<size_t> width;
  for (size_t start = 0; start < lines.size();) {
    const std::string_view row = lines.substr(start, lines.find('\n', start) - start);
    start += row.size() + 1;
    const size_t cells = split_text(row, separator).size();
    if (!row.empty() && std::exchange(width, cells).value_or(cells) != cells) return false;
  }
  return true;
}

/// The cell whose quote is at `open`. Its places count from there.
QuotedCell scan_escaped(std::string_view all, size_t open, std::string_view separator,
                        char escape) {
  const QuotedCell cell = scan_to_close(all.substr(open), separator, escape);
  if (cell.kind != QuotedCell::enclosed || quotes_are_usual(separator) || separator == " ")
    return cell;
  const std::string_view inside = all.substr(open, cell.close);
  if (inside.find('\n') == all.npos || inside.find(separator) == all.npos) return cell;
  const size_t begin = all.rfind('\n', open) + 1;
  const size_t end = all.find('\n', open + cell.end);
  if (end == all.npos) return {QuotedCell::needs_more};
  return are_whole_rows(all.substr(begin, end - begin), separator)
             ? QuotedCell{QuotedCell::ordinary}
             : cell;
}

QuotedCell scan_quoted(std::string_view all, size_t open, std::string_view separator, bool is_all) {
  // In a file that doubles its quotes, this reading would hardly end at a separator.
  if (const size_t quote = all.find('"', open + 1);
      quote != all.npos && follows_backslash(all, quote)) {
    const QuotedCell cell = scan_escaped(all, open, separator, '\\');
    if (cell.kind == QuotedCell::enclosed || (cell.kind == QuotedCell::needs_more && !is_all))
      return cell;
  }
  return scan_escaped(all, open, separator, '"');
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
    const QuotedCell cell = scan_quoted(text, quote, separator, is_all);
    if (cell.kind == QuotedCell::needs_more && !is_all) return end;
    if (cell.kind == QuotedCell::enclosed) at = quote + cell.end;
  }
}

}  // namespace

RecordText::RecordText(std::string text, u64 first_line)
    : padded_(std::move(text)), first_line_(first_line) {
  padded_.append(kPadding, '\n');
}

RecordCutter::RecordCutter(std::unique_ptr<DecodedStream> stream) : stream_(std::move(stream)) {
  if (std::array<char, 3> mark; stream_->peek(3) == kByteOrderMark) stream_->read(mark.data(), 3);
}

bool RecordCutter::ended() {
  fill(1);
  return drained_ && buffer_.empty();
}

bool RecordCutter::is_waiting(std::string_view separator) {
  for (u64 bytes = kChunkBytes; stream_->can_pause() && bytes <= kMaxRowBytes; bytes *= 2) {
    fill(bytes);
    if (drained_ || last_record_end(buffer_, separator, false) > 0) return false;
    if (buffer_.size() < bytes) return true;
  }
  return false;
}

void RecordCutter::read_more(u64 bytes) {
  const size_t held = buffer_.size();
  const u64 wanted = std::max<u64>(bytes, 4096);
  buffer_.reserve(held + wanted + 1 + RecordText::kPadding);
  buffer_.resize(held + wanted);
  const u64 size = stream_->read_until_pause(buffer_.data() + held, wanted);
  drained_ = size < wanted && stream_->ended();

  char* out = buffer_.data() + held;
  for (std::string_view rest(out, size); !rest.empty();) {
    if (std::exchange(after_return_, false) && rest[0] == '\n') {
      rest.remove_prefix(1);
      if (!line_ends_.empty()) line_ends_.back() = LineEnd::crlf;
    }
    const size_t length = std::min(rest.find('\r'), rest.size());
    after_return_ = length < rest.size();
    if (notes_line_ends_) {
      line_ends_.insert(line_ends_.end(), count_lines(rest.substr(0, length)), LineEnd::lf);
      if (after_return_) line_ends_.push_back(LineEnd::cr);
    }
    if (out != rest.data()) std::memmove(out, rest.data(), length);
    out += length;
    if (after_return_) *out++ = '\n';
    rest.remove_prefix(length + after_return_);
  }
  buffer_.resize(out - buffer_.data());
  if (drained_ && !buffer_.empty() && buffer_.back() != '\n') buffer_.push_back('\n');
}

void RecordCutter::fill(u64 bytes) {
  while (!drained_ && buffer_.size() < bytes && !stream_->paused())
    read_more(bytes - buffer_.size());
}

std::vector<LineEnd> RecordCutter::take_line_ends(u64 lines) {
  const auto end = line_ends_.begin() + std::min<u64>(lines, line_ends_.size());
  std::vector<LineEnd> taken(line_ends_.begin(), end);
  line_ends_.erase(line_ends_.begin(), end);
  return taken;
}

u64 RecordCutter::whole_records(u64 bytes, std::string_view separator) {
  while (true) {
    fill(bytes);
    const std::string_view text = std::string_view(buffer_).substr(0, bytes);
    const bool is_all = drained_ && text.size() == buffer_.size();
    const u64 size = last_record_end(text, separator, is_all);
    if (size > 0 || is_all) return size;
    if (text.size() < bytes) {
      read_more(bytes - text.size());
    } else if (std::exchange(bytes, 2 * bytes) >= kMaxRowBytes) {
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
  return {buffer_.substr(0, size), line_};
}

void RecordCutter::skip_lines(u64 count) {
  while (count > 0 && !ended()) {
    const u64 size = whole_records(1 << 16, "");
    size_t at = 0;
    for (; count > 0 && at < size; --count, ++line_) at = buffer_.find('\n', at) + 1;
    take_line_ends(count_lines({buffer_.data(), at}));
    buffer_.erase(0, at);
  }
}

std::optional<RecordText> RecordCutter::next(u64 bytes, std::string_view separator) {
  const u64 size = whole_records(bytes, separator);
  if (size == 0) return std::nullopt;
  std::string text = std::exchange(buffer_, buffer_.substr(size));
  text.resize(size);
  const u64 first_line = std::exchange(line_, line_ + count_lines(text));
  RecordText records(std::move(text), first_line);
  records.line_ends = take_line_ends(line_ - first_line);
  return records;
}

CellSplitter::CellSplitter(const RecordText& text, std::string_view separator)
    : begin_(text.view().data()),
      at_(begin_),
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
  const QuotedCell cell = scan_quoted({begin_, end_}, open - begin_, separator_, true);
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
    for (size_t i = 0; i < inside.size(); ++i) {
      i += inside[i] == cell.escape && i + 1 < inside.size() &&
           (inside[i + 1] == '"' || inside[i + 1] == cell.escape);
      text.push_back(inside[i]);
    }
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
