#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weft/data/read/text_encoding.h"

namespace weft {

/// Whole records, each ended by '\n'.
class RecordText {
 public:
  RecordText(std::string text, u64 first_line);

  std::string_view view() const { return {padded_.data(), padded_.size() - kPadding}; }
  u64 first_line() const { return first_line_; }

  /// Makes the text UTF-8. Returns the first line that had to be guessed to be Latin-1.
  std::optional<u64> decode(Encoding encoding, const std::string& file_name);

  /// Lets a scan load eight bytes from any place in the text.
  static constexpr size_t kPadding = 8;

 private:
  std::string padded_;
  u64 first_line_;
};

/// Cuts a stream into runs of whole records that can be parsed apart. CRLF and CR become LF.
class RecordCutter {
 public:
  RecordCutter(std::unique_ptr<ByteStream> stream, Encoding encoding);

  const std::string& name() const { return stream_->name(); }
  Encoding encoding() const { return encoding_; }
  /// True once all of the stream has been taken.
  bool ended();

  /// The next lines as UTF-8, left unread: enough of them to tell the layout by.
  RecordText head();
  void skip_lines(u64 count);
  /// About `bytes` of records. With a separator, a line break inside quotes does not end one.
  std::optional<RecordText> next(u64 bytes, std::string_view separator = "");

 private:
  void fill(u64 bytes);
  u64 whole_records(u64 bytes, std::string_view separator);

  Encoding encoding_;
  std::unique_ptr<ByteStream> stream_;
  std::string buffer_;
  u64 line_ = 1;
  bool drained_ = false;
  bool after_return_ = false;
};

/// Splits records into trimmed, unquoted cells. They point into the text or into this object.
class CellSplitter {
 public:
  /// The separator " " stands for any run of blanks.
  CellSplitter(const RecordText& text, std::string_view separator);

  bool done() const { return at_ == end_; }
  /// The line on which the next record starts.
  u64 line() const { return line_; }
  /// Appends the cells of the next record.
  void split(std::vector<std::string_view>& cells);

  /// The first line with a quote that opens a cell and is never closed, or 0.
  u64 unclosed_quote_line() const { return unclosed_quote_line_; }

 private:
  const char* plain_end(const char* at) const;
  const char* take_quoted(const char* open, std::vector<std::string_view>& cells);

  const char* at_;
  const char* end_;
  std::string separator_;
  u64 line_;
  u64 unclosed_quote_line_ = 0;
  std::deque<std::string> unescaped_;
};

}  // namespace weft
