#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weft/support/decoded_stream.h"

namespace weft {

/// About how much text one task parses. Its cells then stay in a core's own cache.
constexpr u64 kChunkBytes = u64{1} << 17;

/// Tools that separate with tabs, bars or colons seldom quote, so there a lone quote is just text.
constexpr bool quotes_are_usual(std::string_view separator) {
  return separator == "," || separator == ";";
}

enum class LineEnd : char { lf, cr, crlf };

/// Whole records, each ended by '\n'.
class RecordText {
 public:
  RecordText(std::string text, u64 first_line);

  std::string_view view() const { return {padded_.data(), padded_.size() - kPadding}; }
  u64 first_line() const { return first_line_; }

  /// Lets a scan, ours or simdjson's, load a block from any place in the text.
  static constexpr size_t kPadding = 64;

  /// What ended each line in the file, if the cutter notes that.
  std::vector<LineEnd> line_ends;

 private:
  std::string padded_;
  u64 first_line_;
};

/// Cuts a stream into runs of whole records that can be parsed apart. CRLF and CR become LF.
class RecordCutter {
 public:
  explicit RecordCutter(std::unique_ptr<DecodedStream> stream);

  const std::string& name() const { return stream_->name(); }
  const std::string& encoding() const { return stream_->encoding(); }
  /// True once all of the stream has been taken.
  bool ended();
  /// Whether next() would have to wait for a pipe that has paused.
  bool is_waiting(std::string_view separator = "");
  /// Fills RecordText::line_ends. Call it before anything is read.
  void note_line_ends() { notes_line_ends_ = true; }

  /// The next lines, left unread: enough of them to tell the layout by.
  RecordText head();
  void skip_lines(u64 count);
  /// About `bytes` of records. With a separator, a line break inside quotes does not end one.
  std::optional<RecordText> next(u64 bytes, std::string_view separator = "");

 private:
  void read_more(u64 bytes);
  /// Stops short at a pause.
  void fill(u64 bytes);
  std::vector<LineEnd> take_line_ends(u64 lines);
  u64 whole_records(u64 bytes, std::string_view separator);

  std::unique_ptr<DecodedStream> stream_;
  std::string buffer_;
  u64 line_ = 1;
  bool drained_ = false;
  bool after_return_ = false;
  bool notes_line_ends_ = false;
  std::vector<LineEnd> line_ends_;  ///< Of the lines in the buffer.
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

  const char* begin_;
  const char* at_;
  const char* end_;
  std::string separator_;
  u64 line_;
  u64 unclosed_quote_line_ = 0;
  std::deque<std::string> unescaped_;
};

}  // namespace weft
