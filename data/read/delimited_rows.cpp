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

bool labels_totals(std::string_view cell) {
  const std::string label = lowered(cell);
  return is_one_of(label, "total totals total:") || label == "grand total";
}

class DelimitedChunk : public RowChunk {
 public:
  DelimitedChunk(std::shared_ptr<const RowOrigin> from, std::shared_ptr<const Dialect> dialect,
                 RecordText text, bool may_end_in_totals)
      : RowChunk(std::move(from)),
        dialect_(std::move(dialect)),
        text_(std::move(text)),
        may_end_in_totals_(may_end_in_totals) {}

  std::string as_written(u64 row, u64 column) const override {
    const auto own = std::span(cells).subspan(row * width(), column + 1);
    if (own.back().find('\n') == std::string_view::npos) return std::string(own.back());
    u64 line = lines[row] - text_.first_line();
    for (const std::string_view cell : own.first(column)) line += std::ranges::count(cell, '\n');
    std::string text;
    for (const char c : own.back()) {
      const LineEnd end =
          c == '\n' && line < text_.line_ends.size() ? text_.line_ends[line++] : LineEnd::lf;
      if (end != LineEnd::lf) text += '\r';
      if (end != LineEnd::cr) text += c;
    }
    return text;
  }

 private:
  void split_rows() override {
    judge_text(text_.view());
    CellSplitter& splitter = splitter_.emplace(text_, dialect_->separator);
    const bool quotes_matter = quotes_are_usual(dialect_->separator);
    cells.reserve(std::min(text_.view().size(), kChunkBytes) / 3);
    while (!splitter.done()) {
      const u64 line = splitter.line();
      const size_t first = cells.size();
      splitter.split(cells);
      if (quotes_matter && splitter.unclosed_quote_line() != 0) {
        fail(ErrorCode::bad_input, "{}: a quote opens a cell and is not closed within {}",
             origin->place(splitter.unclosed_quote_line()), format_bytes(kMaxCellBytes));
      }
      if (!is_data(std::span(cells).subspan(first), line)) {
        cells.resize(first);
        continue;
      }
      if (cells.size() - first != dialect_->width) drop_spare_cells(first, line);
      if (splitter.line() > line + 1) {
        oddities["a quoted cell holds a line break"].add(origin, line, splitter.line() - 1);
      }
      lines.push_back(line);
    }
    if (may_end_in_totals_) drop_totals();
  }

  bool is_data(std::span<const std::string_view> row, u64 line) {
    if (std::all_of(row.begin(), row.end(), [](std::string_view cell) { return cell.empty(); })) {
      // pandas writes "" for a gap in a table of one column.
      if (width() == 1 && row.size() == 1 && *row[0].data() == '"') return true;
      if (row.size() > 1 || width() == 1) report(kWarning + std::string("skipped as empty"), line);
      return false;
    }
    const auto& header = dialect_->header;
    if (header.size() > 1 && row.size() >= header.size() && row[1] == header[1] &&
        std::equal(header.begin(), header.end(), row.begin())) {
      report("skipped as a repeat of the header", line);
      return false;
    }
    return true;
  }

  void drop_spare_cells(size_t first, u64 line) {
    const size_t count = cells.size() - first;
    if (count > dialect_->width && count <= dialect_->width + dialect_->spare_cells) {
      const bool are_empty = std::all_of(cells.end() - (count - dialect_->width), cells.end(),
                                         [](std::string_view cell) { return cell.empty(); });
      if (!are_empty) report("a cell in a last column with no name was left out", line);
      if (are_empty || dialect_->header_has_spare_cells)
        return cells.resize(first + dialect_->width);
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
    if (!labels_totals(cells[first])) return;
    for (size_t i = 0; i < first; i += width()) {
      if (cells[i] == cells[first]) return;
    }
    report(kWarning + std::string("skipped as a row of totals"), lines.back());
    cells.resize(first);
    lines.pop_back();
  }

  std::shared_ptr<const Dialect> dialect_;
  RecordText text_;
  bool may_end_in_totals_;
  std::optional<CellSplitter> splitter_;
};

/// A file with no header is taken to have the columns of the data before it, perhaps less the
/// targets, if their number fits.
std::vector<std::string> names_by_position(u32 width, const Expectation& expected) {
  std::vector<std::string> names = expected.columns;
  if (names.size() == width + expected.targets.size()) {
    for (const std::string& target : expected.targets) std::erase(names, target);
  }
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
    if (!has_header && !expected.columns.empty() && !expected.has_columns(names.size())) {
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
    RowOrigin about{.name = name, .has_header = has_header};
    about.name_columns(std::move(names), expected);
    origin = std::make_shared<RowOrigin>(std::move(about));
    for (const char* id : {"Total", "TOTAL", "total"}) {
      total_is_an_id_ |= expected.knows_id && expected.knows_id(origin->columns.all()[0], id);
    }
  }

  bool is_waiting() override { return cutter_.is_waiting(dialect_->separator); }

  std::unique_ptr<RowChunk> next() override {
    const u64 bytes = std::clamp<u64>(u64{256} * dialect_->width, kChunkBytes, 16 * kChunkBytes);
    auto text = cutter_.next(bytes, dialect_->separator);
    if (!text) return nullptr;
    return std::make_unique<DelimitedChunk>(origin, dialect_, std::move(*text),
                                            cutter_.ended() && !total_is_an_id_);
  }

  Layout layout() const override {
    return {false, dialect_->separator, cutter_.encoding(), origin->has_header};
  }

 private:
  RecordCutter cutter_;
  bool total_is_an_id_ = false;
  std::shared_ptr<const Dialect> dialect_;
};

}  // namespace

std::unique_ptr<RowReader> read_delimited(RecordCutter cutter, const ReadOptions& options,
                                          const Expectation& expected, Notes& notes) {
  return std::make_unique<DelimitedReader>(std::move(cutter), options, expected, notes);
}

}  // namespace weft
