#include <algorithm>

#include "weft/data/limits.h"
#include "weft/data/read/dialect.h"
#include "weft/data/read/formats.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

std::string separator_in_words(const std::string& separator) {
  return separator == "\t" ? "tabs" : separator == " " ? "spaces" : shown(separator);
}

class DelimitedChunk : public RowChunk {
 public:
  DelimitedChunk(std::shared_ptr<const RowOrigin> from, std::shared_ptr<const Dialect> dialect,
                 RecordText text, Encoding encoding, bool is_last)
      : RowChunk(std::move(from)),
        dialect_(std::move(dialect)),
        text_(std::move(text)),
        encoding_(encoding),
        is_last_(is_last) {}

 private:
  void split_rows() override {
    if (const auto line = text_.decode(encoding_, origin->name)) {
      report("text that is not UTF-8 was read as Latin-1 (see --encoding)", *line);
    }
    CellSplitter& splitter = splitter_.emplace(text_, dialect_->separator);
    // Tools that separate with tabs or colons seldom quote, so there a lone quote is just text.
    const bool quotes_matter = dialect_->separator == "," || dialect_->separator == ";";
    const bool may_be_long = text_.view().size() > kMaxCellBytes;
    cells.reserve(std::min(text_.view().size(), kChunkBytes) / 3);
    while (!splitter.done()) {
      const u64 line = splitter.line();
      const size_t first = cells.size();
      splitter.split(cells);
      if (quotes_matter && splitter.unclosed_quote_line() != 0) {
        fail(ErrorCode::bad_input, "{}: a quote opens a cell and is not closed within {}",
             origin->place(splitter.unclosed_quote_line()), format_bytes(kMaxCellBytes));
      }
      if (may_be_long) check_cell_sizes(first, line);
      if (!is_data(std::span(cells).subspan(first), line)) {
        cells.resize(first);
        continue;
      }
      if (cells.size() - first != dialect_->width) drop_trailing_cell(first, line);
      if (splitter.line() > line + 1) report("a quoted cell holds a line break", line);
      lines.push_back(line);
    }
    if (is_last_) drop_totals();
  }

  bool is_data(std::span<const std::string_view> row, u64 line) {
    if (std::all_of(row.begin(), row.end(), [](std::string_view cell) { return cell.empty(); })) {
      if (row.size() > 1) report("a row with nothing but separators was skipped", line);
      return false;
    }
    const auto& header = dialect_->header;
    if (header.size() > 1 && row.size() >= header.size() && row[1] == header[1] &&
        std::equal(header.begin(), header.end(), row.begin())) {
      report("a repeat of the header was skipped", line);
      return false;
    }
    return true;
  }

  void drop_trailing_cell(size_t first, u64 line) {
    const size_t count = cells.size() - first;
    if (dialect_->trailing_separator && count == dialect_->width + 1 && cells.back().empty()) {
      return cells.pop_back();
    }
    fail(ErrorCode::bad_input,
         "{} has {}, but {} has {}. It starts with {}, and cells are split at {} (see --separator)",
         origin->place(line), counted(count, "field"),
         origin->has_header ? "the header" : "the first row", dialect_->width, shown(cells[first]),
         separator_in_words(dialect_->separator));
  }

  /// Drops a spreadsheet's last row of sums.
  void drop_totals() {
    if (rows() < 2) return;
    const size_t first = cells.size() - width();
    const std::string label = lowered(cells[first]);
    if (!is_one_of(label, "total totals total:") && label != "grand total") return;
    for (size_t i = 0; i < first; i += width()) {
      if (cells[i] == cells[first]) return;
    }
    report("a last row of totals was skipped", lines.back());
    cells.resize(first);
    lines.pop_back();
  }

  std::shared_ptr<const Dialect> dialect_;
  RecordText text_;
  Encoding encoding_;
  bool is_last_;
  std::optional<CellSplitter> splitter_;
};

/// A file with no header is taken to have the columns of the data before it, perhaps less the
/// target, if their number fits.
std::vector<std::string> names_by_position(u32 width, const Expectation& expected) {
  std::vector<std::string> names = expected.columns;
  if (names.size() == width + 1) std::erase(names, expected.target);
  if (names.size() == width) return names;
  names.clear();
  for (u32 column = 0; column < width; ++column) names.push_back(positional_name(column));
  return names;
}

class DelimitedReader : public RowReader {
 public:
  DelimitedReader(RecordCutter cutter, const ReadOptions& options, const Expectation& expected,
                  Notes& notes)
      : cutter_(std::move(cutter)) {
    const std::string& name = cutter_.name();
    const RecordText head = cutter_.head();
    dialect_ = std::make_shared<Dialect>(detect_dialect(head, name, options, expected));
    cutter_.skip_lines(dialect_->first_data_line - head.first_line());

    const bool has_header = !dialect_->header.empty();
    auto names = has_header ? dialect_->header : names_by_position(dialect_->width, expected);
    if (!has_header && !expected.columns.empty() && names.size() != expected.columns.size() &&
        names.size() + 1 != expected.columns.size()) {
      fail(ErrorCode::bad_input,
           "{} has no header and {}, so they cannot be matched with the {} expected: {}. If its "
           "first line names them, give --header",
           name, counted(names.size(), "column"), expected.columns.size(),
           listed(expected.columns));
    }
    if (!has_header || dialect_->separator != ",") {
      notes.push_back(
          fmt::format("{}: {} separated by {}{}", name, counted(names.size(), "column"),
                      separator_in_words(dialect_->separator),
                      has_header ? ""
                                 : fmt::format("; no header, so they are {} to {} (see --header)",
                                               shown(names.front()), shown(names.back()))));
    }
    notes.insert(notes.end(), dialect_->notes.begin(), dialect_->notes.end());
    origin = std::make_shared<RowOrigin>(
        RowOrigin{name, "line", names_from_header(std::move(names), name), has_header});
  }

  std::unique_ptr<RowChunk> next() override {
    const u64 bytes = std::clamp<u64>(u64{256} * dialect_->width, kChunkBytes, 16 * kChunkBytes);
    auto text = cutter_.next(bytes, dialect_->separator);
    if (!text) return nullptr;
    return std::make_unique<DelimitedChunk>(origin, dialect_, std::move(*text), cutter_.encoding(),
                                            cutter_.ended());
  }

 private:
  RecordCutter cutter_;
  std::shared_ptr<const Dialect> dialect_;
};

}  // namespace

std::unique_ptr<RowReader> read_delimited(RecordCutter cutter, const ReadOptions& options,
                                          const Expectation& expected, Notes& notes) {
  return std::make_unique<DelimitedReader>(std::move(cutter), options, expected, notes);
}

}  // namespace weft
