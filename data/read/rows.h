#pragma once

#include <array>
#include <charconv>
#include <cmath>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "weft/data/load.h"
#include "weft/data/read/column_names.h"
#include "weft/support/byte_stream.h"
#include "weft/support/text.h"

namespace weft {

/// What is known of the columns before a file is opened. It helps to find the header, and names
/// the columns of a file that has none.
struct Expectation {
  std::vector<std::string> names;    ///< Some columns that should be there.
  std::vector<std::string> columns;  ///< All those of the data that came before, in order.
  std::string target;
};

/// How a column's cells are read. `precise` is a number kept as a double.
enum class CellType { id, list, number, precise, date };

/// One file or frame.
struct RowOrigin {
  std::string name;
  const char* unit = "line";
  ColumnNames columns;
  bool has_header = true;
  bool is_sparse = false;
  std::vector<std::optional<CellType>> types;  ///< Where the format fixes them; may be empty.

  /// "'a.csv' line 7".
  std::string place(u64 line) const;
  /// The column called `column`, or an error that lists those there are.
  u32 index_of(std::string_view column, std::string_view wanted_by) const;
};

/// Something harmless enough to read on, but which the user should hear of once.
struct Oddity {
  u64 count = 0;
  std::string first_place;
};
using Oddities = std::map<std::string, Oddity>;

/// A run of rows as text. Every format is turned into this, so they all give the same model.
class RowChunk {
 public:
  explicit RowChunk(std::shared_ptr<const RowOrigin> from) : origin(std::move(from)) {}
  virtual ~RowChunk() = default;

  /// Fills the members below, unless it has. Different chunks may do so at the same time.
  void parse() {
    if (!std::exchange(parsed_, true)) split_rows();
  }

  u64 rows() const { return lines.size(); }
  u64 width() const { return origin->columns.all().size(); }
  void report(const std::string& oddity, u64 line);

  std::shared_ptr<const RowOrigin> origin;
  std::vector<std::string_view> cells;  ///< Row by row. The text lives as long as the chunk.
  std::vector<u64> lines;
  Oddities oddities;

 protected:
  virtual void split_rows() = 0;
  /// Throws if a cell from `first` on is over the limit.
  void check_cell_sizes(size_t first, u64 line) const;

 private:
  bool parsed_ = false;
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
class WrittenChunk : public RowChunk {
 protected:
  using RowChunk::RowChunk;

  virtual void write_rows() = 0;
  void write_cell(std::string_view cell);
  template <class Number>
  requires std::is_arithmetic_v<Number>
  void write_cell(Number value) {
    append_number_text(text_, value);
    ends_.push_back(text_.size());
  }

 private:
  void split_rows() final;

  std::string text_;
  std::vector<size_t> ends_;
};

class RowReader {
 public:
  virtual ~RowReader() = default;
  /// The next chunk, not yet parsed, or null at the end.
  virtual std::unique_ptr<RowChunk> next() = 0;

  std::shared_ptr<const RowOrigin> origin;
};

/// A Source that can be read more than once: after keep_streams(), even if it is a pipe.
class Input {
 public:
  explicit Input(Source source);
  /// One file held in memory.
  Input(std::string bytes, ReadOptions read);

  const Source& source() const { return source_; }
  size_t parts() const { return source_.frame ? 1 : source_.paths.size(); }

  /// Copies pipes to temporary files in `directory`.
  void keep_streams(const std::string& directory);
  /// A part's bytes as they are stored.
  std::unique_ptr<ByteStream> stored_bytes(size_t part) const;
  /// A part as a regular file, if it is one or has been copied to one.
  std::shared_ptr<const File> regular_file(size_t part) const;

  /// The rows of all parts in turn. `origin` is the first part's.
  std::unique_ptr<RowReader> rows(const Expectation& expected, Notes& notes) const;

 private:
  Source source_;
  std::vector<std::shared_ptr<const File>> copies_;
  std::optional<std::string> bytes_;
};

/// Names for a header's cells: empty ones are named by position, and repeated ones are refused.
ColumnNames names_from_header(std::vector<std::string> header, const std::string& file_name);

}  // namespace weft
