#include "weft/data/read/dialect.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "weft/data/limits.h"
#include "weft/data/read/cell_values.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

constexpr size_t kRecordsToJudge = 100;
constexpr size_t kMostTitleRecords = 30;

struct HeadRecord {
  std::vector<std::string> cells;
  u64 line = 0;
  u64 next_line = 0;

  size_t filled() const { return cells.size() - std::count(cells.begin(), cells.end(), ""); }
};

/// The first lines, split at one of the separators they might have.
struct Trial {
  std::string separator;
  std::vector<HeadRecord> records;  ///< Without the blank ones.
  size_t width = 0;                 ///< The commonest.
  double regularity = 0;            ///< The share of records that have it.
  std::optional<size_t> named;      ///< The record that holds the expected names.

  auto merit() const {
    return std::tuple(named && records[*named].cells.size() > 1, width > 1, regularity);
  }
};

std::optional<size_t> find_named_record(const Trial& trial, const ColumnNames& names,
                                        size_t reach) {
  std::optional<size_t> best;
  std::pair<size_t, bool> best_merit;
  for (size_t i = 0; i < std::min(trial.records.size(), reach); ++i) {
    const auto& cells = trial.records[i].cells;
    std::vector<bool> found(names.all().size());
    for (const std::string& cell : cells) {
      if (const auto column = names.find(cell)) found[*column] = true;
    }
    const size_t count = std::count(found.begin(), found.end(), true);
    const std::pair merit(count, cells.size() == trial.width);
    // Below the first record, one cell that happens to equal a name must not make a header.
    const bool enough = i == 0 ? count > 0 : 2 * count > std::min(found.size(), cells.size());
    if (enough && merit > best_merit) {
      best = i;
      best_merit = merit;
    }
  }
  return best;
}

Trial try_separator(const RecordText& head, const std::string& separator, const ColumnNames& names,
                    const ReadOptions& options) {
  Trial trial{separator};
  CellSplitter splitter(head, separator);
  std::map<size_t, size_t> widths;
  std::vector<std::string_view> cells;
  while (!splitter.done() && trial.records.size() < kRecordsToJudge) {
    const u64 line = splitter.line();
    cells.clear();
    splitter.split(cells);
    HeadRecord record{{cells.begin(), cells.end()}, line, splitter.line()};
    if (record.filled() == 0) continue;
    ++widths[cells.size()];
    trial.records.push_back(std::move(record));
  }
  size_t most = 0;
  for (const auto& [width, count] : widths) {
    if (count >= most) std::tie(trial.width, most) = std::pair(width, count);
  }
  trial.regularity = most / std::max<double>(trial.records.size(), 1);
  if (options.header != false) {
    trial.named = find_named_record(trial, names, options.skip_lines ? 1 : kMostTitleRecords);
  }
  return trial;
}

std::string separator_given(const RecordText& head, const ReadOptions& options) {
  const std::string& given = options.separator;
  if (given.empty()) {
    const std::string_view text = head.view();  // Excel may name it on the first line.
    const bool named = text.size() > 5 && text.starts_with("sep=") && text[5] == '\n';
    return named && text[4] != '"' && text[4] != '\n' ? std::string(1, text[4]) : "";
  }
  require(given.find_first_of("\"\r\n") == std::string::npos,
          "--separator cannot hold a quote or a line break");
  if (given == "tab" || given == "\\t" || given == "\t") return "\t";
  return given == "space" || trimmed(given).empty() ? " " : std::string(trimmed(given));
}

Trial choose_separator(const RecordText& head, const std::string& file_name,
                       const ReadOptions& options, const Expectation& expected, Notes& notes) {
  const ColumnNames names(expected.names);
  if (const std::string given = separator_given(head, options); !given.empty()) {
    return try_separator(head, given, names, options);
  }
  Trial best = try_separator(head, "\t", names, options);
  const std::string& remembered = expected.layout.separator;
  if (!remembered.empty()) {
    Trial trial = try_separator(head, remembered, names, options);
    // It stands if it splits the header, or else gives rows as wide as the training file's.
    const bool has_names = trial.named && trial.records[*trial.named].cells.size() > 1;
    const bool fits = trial.width > 1 && expected.has_columns(trial.width);
    if (has_names ? remembered != " " || fits
                  : fits && (!expected.layout.has_header || trial.records.size() == 1))
      return trial;
  }
  // Ties go to the earlier: commas and bars are the likelier to be part of a cell.
  std::string rival;
  for (const char* separator : {"\x01", "::", ";", ",", "|", " "}) {
    if (head.view().find(separator) == std::string_view::npos) continue;
    Trial trial = try_separator(head, separator, names, options);
    if (trial.separator == " ") {
      const bool is_regular = trial.regularity >= 0.9 || (trial.named && !best.named);
      if (best.width > 1 || (best.named && !trial.named) || !is_regular) continue;
    }
    if (trial.merit() == best.merit() && trial.width > 1) rival = separator;
    if (trial.merit() > best.merit()) {
      best = std::move(trial);
      rival.clear();
    }
  }
  // A file of one column has its name alone on the first line, whatever its cells hold.
  if (!best.records.empty() && !std::get<0>(best.merit()) && best.named) {
    return try_separator(head, "\t", names, options);
  }
  if (!rival.empty()) {
    notes.push_back(fmt::format("{} could also be split at '{}'; if so, give --separator '{}'",
                                file_name, rival, rival));
  }
  return best;
}

bool is_value(const std::string& cell) {
  return read_number(cell).valid() || read_date(cell, false).valid();
}

/// Whether a record names its columns, if the types of its cells and of those below can tell.
std::optional<bool> looks_like_header(const Trial& trial, size_t index) {
  const MissingCells missing;
  const auto& cells = trial.records[index].cells;
  int votes = 0;
  for (size_t column = 0; column < cells.size(); ++column) {
    if (missing.contains(cells[column])) continue;
    size_t values = 0;
    size_t words = 0;
    bool recurs = false;
    for (size_t i = index + 1; i < trial.records.size(); ++i) {
      const auto& below = trial.records[i].cells;
      if (column >= below.size() || missing.contains(below[column])) continue;
      ++(is_value(below[column]) ? values : words);
      recurs |= below[column] == cells[column];
    }
    if (recurs || is_value(cells[column])) {
      --votes;
    } else if (values > 4 * words) {
      ++votes;
    }
  }
  return votes == 0 ? std::nullopt : std::optional(votes > 0);
}

/// The first record of the table proper, below any title.
size_t first_table_record(const Trial& trial) {
  const size_t reach = std::min(trial.records.size() - 1, kMostTitleRecords);
  size_t first = 0;
  while (first < reach && 2 * trial.records[first].cells.size() <= trial.width) ++first;
  // A spreadsheet pads its title with separators.
  size_t padded = first;
  while (padded < reach && 2 * trial.records[padded].filled() < trial.width) ++padded;
  return padded > first && looks_like_header(trial, padded) == true ? padded : first;
}

void note_title(const Trial& trial, size_t first, const std::string& file_name, Notes& notes) {
  if (first == 0) return;
  const auto& cells = trial.records[0].cells;
  notes.push_back(fmt::format("{}: skipped {} above the table, from {}; --skip-lines sets how many",
                              file_name, counted(trial.records[first].line - 1, "line"),
                              shown(*std::find_if(cells.begin(), cells.end(), [](const auto& cell) {
                                return !cell.empty();
                              }))));
}

/// R's write.table starts each row with its name, and leaves that column out of the header.
bool have_row_names(std::span<const HeadRecord> rows, const Dialect& dialect,
                    const RecordText& head) {
  Dictionary names;
  for (const HeadRecord& row : rows) {
    const u32 known = names.size();
    if (row.cells.size() != dialect.width + 1 || names.add(row.cells[0]) != known) return false;
  }
  // An unquoted comma in every row is likelier to be a decimal mark.
  const bool is_quoted = head.view().find("\n\"" + rows[0].cells[0] + '"') != std::string::npos;
  return is_quoted ||
         (dialect.separator != "," && (rows.size() > 2 || parse_count(rows[0].cells[0])));
}

/// Reconciles a header with rows that are wider, or that leave its last, unnamed columns empty.
void fit_header(Dialect& dialect, std::span<const HeadRecord> rows, const RecordText& head,
                const Expectation& expected) {
  size_t widest = dialect.width;
  size_t filled = 1;
  for (const HeadRecord& row : rows) {
    widest = std::max(widest, row.cells.size());
    for (size_t i = filled; i < row.cells.size(); ++i)
      filled = row.cells[i].empty() ? filled : i + 1;
  }
  if (filled > dialect.width) {
    if (!have_row_names(rows, dialect, head)) return;
    dialect.header.emplace(dialect.header.begin());
    ++dialect.width;
    return;
  }
  while (dialect.width > filled && dialect.header.back().empty() &&
         !expected.needed.find(positional_name(dialect.width - 1))) {
    dialect.header.pop_back();
    --dialect.width;
    dialect.header_has_spare_cells = true;
  }
  // One wider row among many is a fault, not a way of writing.
  const size_t wide =
      std::ranges::count(rows, widest, [](const auto& row) { return row.cells.size(); });
  if (dialect.header_has_spare_cells || 2 * wide >= rows.size())
    dialect.spare_cells = widest - dialect.width;
}

}  // namespace

Dialect detect_dialect(const RecordText& head, const std::string& file_name,
                       const ReadOptions& options, const Expectation& expected) {
  Dialect dialect;
  const Trial trial = choose_separator(head, file_name, options, expected, dialect.notes);
  if (trial.records.empty()) fail(ErrorCode::bad_input, "{} is empty", file_name);

  const size_t first = trial.named.value_or(options.skip_lines ? 0 : first_table_record(trial));
  const HeadRecord& top = trial.records[first];
  if (top.cells.size() > kMaxColumns) {
    fail(ErrorCode::bad_input, "{} has more than the limit of {} columns", file_name, kMaxColumns);
  }
  note_title(trial, first, file_name, dialect.notes);

  const bool names_are_positional =
      !expected.names.empty() &&
      std::all_of(expected.names.begin(), expected.names.end(), is_positional_name);
  // A lone line with none of the names, and as wide as the training file, is a row.
  const bool is_lone_row = trial.records.size() == 1 &&
                           trial.separator == expected.layout.separator &&
                           expected.has_columns(trial.width);
  const bool has_header = options.header.value_or(
      trial.named ||
      (!is_lone_row && looks_like_header(trial, first).value_or(!names_are_positional)));

  dialect.separator = trial.separator;
  dialect.width = top.cells.size();
  dialect.first_data_line = has_header ? top.next_line : top.line;
  if (has_header) dialect.header = top.cells;

  if (has_header) fit_header(dialect, std::span(trial.records).subspan(first + 1), head, expected);
  if (dialect.width > top.cells.size()) {
    dialect.notes.push_back(fmt::format(
        "{}: the rows have one more cell than the header, so the first is taken for R's row names",
        file_name));
  }
  return dialect;
}

}  // namespace weft
