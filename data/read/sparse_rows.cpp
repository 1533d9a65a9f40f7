#include <cmath>

#include "weft/data/read/formats.h"
#include "weft/data/read/sparse_row.h"

// Sparse rows become columns whose names say how they were made, so that a model's column names
// are all it takes to read more rows the same way:
//   x7, x2_7     the value of index 7 (of field 2), where that varies; 0 where it is absent
//   features     all other indices of a libsvm or libfm row
//   position1    instead of that, the first of them, where each has a fixed place in the row
//   field2       the one index of a libffm field
//   features2    the indices of a libffm field that can have several
//   levels       where too many indices vary to have a column each, each index with the level of
//                its value; levels2 has those of a libffm field
//   weight       what follows the label and a colon, as XGBoost has it

namespace weft {
namespace {

/// Which column each entry goes to, by its key or its field. The label is column 0.
struct SparseLayout {
  SparseLayout(const std::vector<std::string>& names, const Expectation& expected)
      : knows_id(expected.knows_id) {
    for (u32 column = 1; column < names.size(); ++column) {
      std::string name = names[column];
      const size_t digits = std::min(name.find_first_of("0123456789"), name.size());
      if (name == kSparseWeight) {
        weight_column = column;
      } else if (name.starts_with("position")) {
        positions.push_back(column);
      } else if (name.starts_with(kSparseLevels)) {
        levels.add(name.substr(digits), column);
      } else if (name.starts_with("x")) {
        std::replace(name.begin(), name.end(), '_', ':');
        valued.add(name.substr(1), column);
      } else {
        fields.add(name.substr(digits), column);
      }
    }
  }

  TextMap<u32> valued;
  TextMap<u32> fields;
  TextMap<u32> levels;
  std::vector<u32> positions;
  u32 weight_column = 0;
  decltype(Expectation::knows_id) knows_id;
};

constexpr const char* kUnseenIndex = "an index that training never saw was left out";

/// Adds an id such as "7p3" or "7n-1": the index, the value's sign, and its size in half octaves.
void append_level(std::string& cell, const SparseEntry& entry) {
  fmt::format_to(std::back_inserter(cell), "{}{}{}{}", cell.empty() ? "" : "|", entry.index,
                 entry.value < 0 ? 'n' : 'p',
                 std::floor(2 * std::log2(std::abs(entry.value)) + 0.5));
}

/// An index goes to the place where training had it. New ones fill the places that are left.
/// Returns whether there were enough.
bool place_indices(const SparseLayout& layout, const ColumnNames& names, const SparseRow& row,
                   std::vector<std::string>& ids) {
  const std::vector<u32>& places = layout.positions;
  std::vector<std::string_view> others;
  for (size_t i = 0; i < row.entries.size(); ++i) {
    const std::string_view index = row.entries[i].index;
    bool is_placed = false;
    for (size_t step = 0; layout.knows_id && !is_placed && step < places.size(); ++step) {
      const u32 place = places[(i + step) % places.size()];
      is_placed = ids[place].empty() && layout.knows_id(names.all()[place], index);
      if (is_placed) ids[place] = index;
    }
    if (!is_placed) others.push_back(index);
  }
  auto other = others.begin();
  for (const u32 place : places) {
    if (ids[place].empty() && other != others.end()) ids[place] = *other++;
  }
  return other == others.end();
}

void write_sparse_rows(const SparseLayout& layout, const RecordText& text, WrittenChunk& chunk) {
  std::vector<double> values(chunk.width(), kNoValue);
  std::vector<std::string> ids(chunk.width());
  for_each_sparse_row(text, layout.weight_column > 0, [&](const SparseRow& row, u64 line) {
    check_sparse_row(row, chunk.origin->name, line);
    if (row.has_query) chunk.report("qid is not used", line);
    for (const u32 column : layout.valued.values) values[column] = 0;
    if (layout.weight_column > 0) ids[layout.weight_column] = row.weight.empty() ? "1" : row.weight;
    if (!layout.positions.empty() && !place_indices(layout, chunk.origin->columns, row, ids))
      chunk.report(kUnseenIndex, line);
    for (size_t i = 0; layout.positions.empty() && i < row.entries.size(); ++i) {
      const SparseEntry& entry = row.entries[i];
      if (const auto valued = layout.valued.find(entry.key)) {
        values[*valued] += entry.value;
      } else if (const auto field = layout.fields.find(entry.field)) {
        ids[*field].append(ids[*field].empty() ? "" : "|").append(entry.index);
      } else {
        chunk.report(kUnseenIndex, line);
      }
      if (const auto levels = layout.levels.find(entry.field)) append_level(ids[*levels], entry);
    }
    std::string labels(row.label);
    if (row.has_labels()) std::ranges::replace(labels, ',', '|');
    chunk.write_cell(labels);
    for (size_t column = 1; column < ids.size(); ++column) {
      ids[column].empty() ? chunk.write_cell(values[column]) : chunk.write_cell(ids[column]);
      ids[column].clear();
    }
    chunk.lines.push_back(line);
  });
}

}  // namespace

std::optional<CellType> type_of_sparse_column(std::string_view name) {
  const size_t digits = std::min(name.find_first_of("0123456789"), name.size());
  const std::string_view stem = name.substr(0, digits);
  if (name.find_first_not_of("0123456789_", digits) != std::string_view::npos) return std::nullopt;
  if (stem == "features" || stem == kSparseLevels) return CellType::list;
  if (digits == name.size() || !is_one_of(stem, "x field position")) return std::nullopt;
  return stem == "x" ? CellType::number : CellType::id;
}

std::unique_ptr<RowReader> read_sparse(RecordCutter cutter, const std::vector<std::string>& columns,
                                       const Expectation& expected) {
  std::vector<std::string> names = {expected.targets.empty() ? "label" : expected.targets[0]};
  std::copy_if(columns.begin(), columns.end(), std::back_inserter(names), [&](const auto& name) {
    return type_of_sparse_column(name) || (name == kSparseWeight && name != names[0]);
  });
  require(!type_of_sparse_column(names[0]),
          "{} holds sparse rows, whose target is the first word of each; give --target label",
          cutter.name());
  RowOrigin about{.name = cutter.name(), .has_header = false, .is_sparse = true};
  about.name_columns(names, {.rules = expected.rules});
  for (const std::string& name : names) about.stated.push_back({type_of_sparse_column(name), true});
  if (std::ranges::count(columns, kSparseLabelLists) > 0) about.stated[0].type = CellType::list;
  return read_lines(std::move(cutter), std::move(about),
                    std::bind_front(write_sparse_rows, SparseLayout(names, expected)));
}

}  // namespace weft
