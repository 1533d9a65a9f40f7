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

/// Columns by an entry's key or field.
struct ColumnsByKey {
  void add(std::string_view key, u32 column) {
    if (keys.add(key) == columns.size()) columns.push_back(column);
  }
  /// 0, the label's, if there is none.
  u32 find(std::string_view key) const {
    const u32 code = keys.find(key);
    return code != Dictionary::kAbsent ? columns[code] : 0;
  }

  Dictionary keys;
  std::vector<u32> columns;
};

/// Which column each entry goes to. The label is column 0.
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
        values.add(name.substr(1), column);
      } else {
        fields.add(name.substr(digits), column);
      }
    }
  }

  ColumnsByKey values;
  ColumnsByKey fields;
  ColumnsByKey levels;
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

class SparseChunk : public WrittenChunk {
 public:
  SparseChunk(std::shared_ptr<const RowOrigin> from, std::shared_ptr<const SparseLayout> layout,
              RecordText text)
      : WrittenChunk(std::move(from)), layout_(std::move(layout)), text_(std::move(text)) {}

 private:
  void write_rows() override {
    std::vector<double> values(width(), kNoValue);
    std::vector<std::string> ids(width());
    for_each_sparse_row(text_, layout_->weight_column > 0, [&](const SparseRow& row, u64 line) {
      check_sparse_row(row, origin->name, line);
      if (row.has_query) report("qid is not used", line);
      for (const u32 column : layout_->values.columns) values[column] = 0;
      if (layout_->weight_column > 0)
        ids[layout_->weight_column] = row.weight.empty() ? "1" : row.weight;
      if (!layout_->positions.empty()) place_indices(row, line, ids);
      for (size_t i = 0; layout_->positions.empty() && i < row.entries.size(); ++i) {
        const SparseEntry& entry = row.entries[i];
        if (const u32 valued = layout_->values.find(entry.key)) {
          values[valued] += entry.value;
        } else if (const u32 field = layout_->fields.find(entry.field)) {
          std::string& cell = ids[field];
          cell.append(cell.empty() ? "" : "|").append(entry.index);
        } else {
          report(kUnseenIndex, line);
        }
        if (const u32 levels = layout_->levels.find(entry.field)) append_level(ids[levels], entry);
      }
      std::string labels(row.label);
      if (row.has_labels()) std::ranges::replace(labels, ',', '|');
      write_cell(labels);
      for (size_t column = 1; column < ids.size(); ++column) {
        ids[column].empty() ? write_cell(values[column]) : write_cell(ids[column]);
        ids[column].clear();
      }
      lines.push_back(line);
    });
  }

  /// An index goes to the place where training had it. New ones fill the places that are left.
  void place_indices(const SparseRow& row, u64 line, std::vector<std::string>& ids) {
    const std::vector<u32>& places = layout_->positions;
    std::vector<std::string_view> others;
    for (size_t i = 0; i < row.entries.size(); ++i) {
      const std::string_view index = row.entries[i].index;
      bool is_placed = false;
      for (size_t step = 0; layout_->knows_id && !is_placed && step < places.size(); ++step) {
        const u32 place = places[(i + step) % places.size()];
        is_placed = ids[place].empty() && layout_->knows_id(origin->columns.all()[place], index);
        if (is_placed) ids[place] = index;
      }
      if (!is_placed) others.push_back(index);
    }
    auto other = others.begin();
    for (const u32 place : places) {
      if (ids[place].empty() && other != others.end()) ids[place] = *other++;
    }
    if (other != others.end()) report(kUnseenIndex, line);
  }

  std::shared_ptr<const SparseLayout> layout_;
  RecordText text_;
};

class SparseReader : public RowReader {
 public:
  SparseReader(RecordCutter cutter, const std::vector<std::string>& names,
               const Expectation& expected, bool has_label_lists)
      : layout_(std::make_shared<SparseLayout>(names, expected)),
        lines_(std::move(cutter), rows_in_chunk(names.size())) {
    RowOrigin about{lines_.name(), "line", names_from_header(names, lines_.name()), false, true};
    for (const std::string& name : names)
      about.stated.push_back({type_of_sparse_column(name), true});
    if (has_label_lists) about.stated[0].type = CellType::list;
    origin = std::make_shared<RowOrigin>(std::move(about));
  }

  bool is_waiting() override { return lines_.is_waiting(); }

  std::unique_ptr<RowChunk> next() override {
    auto text = lines_.next();
    return text ? std::make_unique<SparseChunk>(origin, layout_, std::move(*text)) : nullptr;
  }

  Layout layout() const override { return {.is_sparse = true}; }

 private:
  std::shared_ptr<const SparseLayout> layout_;
  LineCutter lines_;
};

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
  return std::make_unique<SparseReader>(std::move(cutter), names, expected,
                                        std::ranges::count(columns, kSparseLabelLists) > 0);
}

}  // namespace weft
