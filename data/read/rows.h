#pragma once

#include <array>
#include <charconv>
#include <cmath>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "weft/data/load.h"
#include "weft/data/read/cell_values.h"
#include "weft/data/read/column_names.h"
#include "weft/support/byte_stream.h"
#include "weft/support/text.h"

namespace weft {

/// How a training file was laid out. New files are first taken to be like it.
struct Layout {
  bool is_sparse = false;
  std::string separator;
  std::string encoding;  ///< Empty if it was all ASCII.
  bool has_header = true;
  u64 skipped_lines = 0;    ///< By --skip-lines.
  u64 first_line_hash = 0;  ///< If that or --no-header was given.
};

/// What is known of the columns before a file is opened. It helps to find the header, and names
/// the columns of a file that has none.
struct Expectation {
  std::vector<std::string> names;    ///< Some columns that should be there.
  std::vector<std::string> columns;  ///< All those of the data that came before, in order.
  std::vector<std::string> targets;
  std::string weight;
  ColumnNames ignored;
  ColumnNames mentioned;  ///< By any option.
  ReadingRules rules = ReadingRules::current;
  // The rest comes from a model.
  ColumnNames needed;
  Layout layout;
  std::function<bool(std::string_view column, std::string_view id)> knows_id;
  bool copies_cells = false;  ///< RowChunk::as_written() will be asked.

  /// Whether so many columns may be those of the data before, with or without its targets.
  bool has_columns(u64 count) const {
    return count == columns.size() || count + std::max<u64>(targets.size(), 1) == columns.size();
  }
  /// What is wrong in any other column is no error.
  bool uses(std::string_view column) const {
    return needed.all().empty() ? !ignored.find(column) : needed.find(column).has_value();
  }
};

/// Says of a typed source's columns, in their order, which are columns of the rows.
class ColumnChoice {
 public:
  explicit ColumnChoice(const Expectation& expected)
      : expected_(expected), names_(expected.names) {}

  bool takes(const std::string& name, FrameColumn::Role role);

 private:
  const Expectation& expected_;
  ColumnNames names_;
  std::string whole_;  ///< What the members start with, of the last struct that is taken whole.
};

/// How a column's cells are read. `precise` is a number kept as a double.
enum class CellType { id, list, number, precise, date, vector };

/// What a format with types says of a column.
struct StatedColumn {
  std::optional<CellType> type;
  bool holds_numbers = false;  ///< Weft wrote their text, so no convention of the user's applies.
  std::string labels;          ///< CodedTexts::labels.
  std::optional<TimeZone> zone;
  bool holds_floats = false;  ///< As the items of its lists.
};

/// One file or frame.
struct RowOrigin {
  std::string name;
  const char* unit = "line";
  ColumnNames columns;
  bool has_header = true;
  bool is_sparse = false;
  std::vector<StatedColumn> stated;  ///< May be short or empty.
  bool has_nulls = false;            ///< Then a word such as NA need not stand for no value.
  ReadingRules rules = ReadingRules::current;

  /// Names empty cells of a header by position, and refuses repeated ones if they are used.
  void name_columns(std::vector<std::string> header, const Expectation& expected);
  StatedColumn stated_of(u32 column) const {
    return column < stated.size() ? stated[column] : StatedColumn();
  }
  /// "'a.csv' line 7".
  std::string place(u64 line) const;
  /// The column called `column`, or an error that lists those there are.
  u32 index_of(std::string_view column, std::string_view wanted_by) const;
};

/// Where something happened that is harmless enough to read on, but which the user should hear of.
class Oddity {
 public:
  void add(const std::shared_ptr<const RowOrigin>& origin, u64 first_line, u64 last_line);
  void merge(const Oddity& later);
  /// "'a.csv' line 3, line 7 to 9".
  std::string places() const;

 private:
  struct Lines {
    std::shared_ptr<const RowOrigin> origin;
    u64 first;
    u64 last;
  };
  std::vector<Lines> named_;
  u64 unnamed_ = 0;
};
using Oddities = std::map<std::string, Oddity>;
constexpr const char* kWarning = "warning: ";

/// A run of rows as text. Every format is turned into this, so they all give the same model.
class RowChunk {
 public:
  explicit RowChunk(std::shared_ptr<const RowOrigin> from) : origin(std::move(from)) {}
  virtual ~RowChunk() = default;

  /// Fills the members below, or returns false if it has. Different chunks may do so at once.
  bool parse();
  /// Has parse() end each row with these cells, for the last columns of `wider`.
  void widen(std::shared_ptr<const RowOrigin> wider, std::vector<std::string> added) {
    wider_ = std::move(wider);
    added_ = std::move(added);
  }

  u64 rows() const { return lines.size(); }
  u64 width() const { return origin->columns.all().size(); }
  std::string_view cell(u64 row, u64 column) const { return cells[row * width() + column]; }
  void report(const std::string& oddity, u64 line) { oddities[oddity].add(origin, line, line); }
  /// A cell with the line breaks that it has in the file, where `cells` has only LF.
  virtual std::string as_written(u64 row, u64 column) const {
    return std::string(cell(row, column));
  }
  void drop_rows(FunctionRef<bool(u64 row)> is_unwanted);

  std::shared_ptr<const RowOrigin> origin;
  /// Row by row. The text lives as long as the chunk. A null, unlike an empty text, has no data().
  std::vector<std::string_view> cells;
  std::vector<u64> lines;
  Oddities oddities;
  /// Some cell may be over the limit, or not UTF-8.
  bool is_doubtful = false;

 protected:
  virtual void split_rows() = 0;
  void judge_text(std::string_view text);

 private:
  bool parsed_ = false;
  std::shared_ptr<const RowOrigin> wider_;
  std::vector<std::string> added_;
};

/// Appends the shortest text that reads back as `value`: no point if it is whole, nothing for NaN.
template <class Number>
void append_number_text(std::string& text, Number value) {
  if constexpr (std::is_floating_point_v<Number>) {
    if (std::isnan(value)) return;
    if (std::abs(value) < 0x1p63 && value == std::trunc(value)) {
      return append_number_text(text, static_cast<std::int64_t>(value));
    }
  }
  std::array<char, 40> digits;
  text.append(digits.data(),
              std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
}

/// A chunk whose cells are not in its input as they stand, and so are written out one by one.
class WrittenChunk final : public RowChunk {
 public:
  using Writer = std::function<void(WrittenChunk&)>;

  WrittenChunk(std::shared_ptr<const RowOrigin> from, Writer write_rows)
      : RowChunk(std::move(from)), write_rows_(std::move(write_rows)) {}

  void write_cell(std::string_view cell);
  void write_null() { ends_.push_back(std::string::npos); }
  void write_cell(double value) {
    append_number_text(text_, value);
    ends_.push_back(text_.size());
  }

 private:
  void split_rows() override;

  Writer write_rows_;
  std::string text_;
  std::vector<size_t> ends_;
};

class RowReader {
 public:
  virtual ~RowReader() = default;
  /// The next chunk, not yet parsed, or null at the end.
  virtual std::unique_ptr<RowChunk> next() = 0;
  /// Whether next() would have to wait for a pipe that has paused.
  virtual bool is_waiting() { return false; }
  /// As far as it has been read.
  virtual Layout layout() const { return {origin->is_sparse}; }

  std::shared_ptr<const RowOrigin> origin;
};

/// A Source that can be read more than once: after keep_streams(), even if it is a pipe.
class Input {
 public:
  /// Replaces each folder by the files in it.
  explicit Input(Source source);
  /// One file held in memory.
  Input(std::string bytes, ReadOptions read);

  const Source& source() const { return source_; }
  size_t parts() const { return source_.frame ? 1 : source_.paths.size(); }

  /// The same bytes, split at another separator.
  Input with_separator(std::string separator) const {
    Input other = *this;
    other.source_.read.separator = std::move(separator);
    return other;
  }

  /// Copies pipes to temporary files in `directory`.
  void keep_streams(const std::string& directory);
  /// Has readers hand over the rows that have come whenever a pipe pauses.
  void follow_pauses() { follows_pauses_ = true; }
  /// A part's bytes as they are stored.
  std::unique_ptr<ByteStream> stored_bytes(size_t part) const;
  /// A part as a regular file, if it is one or has been copied to one.
  std::shared_ptr<const File> regular_file(size_t part) const;

  /// The folders between the one that was named and a part: "year=2024/month=1".
  const std::string& subfolders(size_t part) const { return subfolders_[part]; }

  /// The rows of all parts in turn. `origin` is the first part's.
  std::unique_ptr<RowReader> rows(const Expectation& expected, Notes& notes) const;

 private:
  Source source_;
  std::vector<std::shared_ptr<const File>> copies_;
  std::vector<std::string> subfolders_;  ///< For each part that was found in a folder.
  std::optional<std::string> bytes_;
  bool follows_pauses_ = false;
};

/// The rest of a stream, in a file with no name.
std::shared_ptr<const File> temporary_copy(ByteStream& stream, const std::string& directory);

}  // namespace weft
