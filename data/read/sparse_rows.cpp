#include <algorithm>

#include <set>

#include "weft/data/limits.h"
#include "weft/data/read/cell_values.h"
#include "weft/data/read/formats.h"
#include "weft/support/fail.h"

// Sparse rows become columns whose names say how they were made, so that a model's column names
// are all it takes to read more rows the same way:
//   x7, x2_7     the value of index 7 (of field 2), where that varies; 0 where it is absent
//   features     all other indices of a libsvm or libfm row
//   position1    instead of that, the first of them, where each has a fixed place in the row
//   field2       the one index of a libffm field
//   features2    the indices of a libffm field that can have several

namespace weft {
namespace {

constexpr u64 kMostValuedIndices = 4096;
constexpr u64 kMostPositions = 256;

struct SparseEntry {
  std::string_view key;    ///< "7", or "2:7".
  std::string_view field;  ///< Empty but in libffm.
  std::string_view index;
  double value = 0;
};

struct SparseRow {
  std::string_view label;
  std::vector<SparseEntry> entries;  ///< Without those that are zero.
  u64 pairs = 0;
  bool has_query = false;
  std::string_view fault;  ///< The first word that makes no sense.

  void parse(std::string_view line) {
    label = fault = {};
    entries.clear();
    pairs = 0;
    line = trimmed(line.substr(0, line.find('#')));
    for (bool first = true; !line.empty() && fault.empty(); first = false) {
      const std::string_view word =
          line.substr(0, std::find_if(line.begin(), line.end(), is_blank) - line.begin());
      line = trimmed(line.substr(word.size()));
      if (first && word.find(':') == std::string_view::npos) {
        label = word;
      } else if (word.starts_with("qid:")) {
        has_query = true;
      } else if (!add(word)) {
        fault = word;
      }
    }
  }

 private:
  bool add(std::string_view word) {
    const size_t last = word.rfind(':');
    if (last == std::string_view::npos) return false;
    const std::string_view key = word.substr(0, last);
    const std::string_view value = word.substr(last + 1);
    SparseEntry entry{key, {}, key, value == "1" ? 1 : read_number(value).usual};
    if (const size_t colon = key.find(':'); colon != std::string_view::npos) {
      entry.field = key.substr(0, colon);
      entry.index = key.substr(colon + 1);
      if (!parse_count(entry.field)) return false;
    }
    if (!parse_count(entry.index) || std::isnan(entry.value)) return false;
    if (entry.value != 0) entries.push_back(entry);
    ++pairs;
    return true;
  }
};

template <class Visit>
void for_each_sparse_row(const RecordText& text, const Visit& visit) {
  SparseRow row;
  u64 line = text.first_line();
  for (std::string_view rest = text.view(); !rest.empty(); ++line) {
    const size_t end = rest.find('\n');
    row.parse(rest.substr(0, end));
    rest.remove_prefix(end + 1);
    if (!row.label.empty() || row.pairs > 0 || !row.fault.empty()) visit(row, line);
  }
}

void check_sparse_row(const SparseRow& row, const std::string& file_name, u64 line) {
  if (row.fault.empty()) return;
  fail(ErrorCode::bad_input,
       "{} line {}: {} is neither INDEX:VALUE nor FIELD:INDEX:VALUE. If the file is not libsvm, "
       "libfm or libffm, give --format text",
       file_name, line, shown(row.fault));
}

/// Learns from all rows which indices carry a number, and which only say that they are there.
class SparseSurvey {
 public:
  void add(const SparseRow& row) {
    same_length_ &= rows_ == 0 || row.entries.size() == length_;
    length_ = row.entries.size();
    ++rows_;
    for (u32 position = 0; position < row.entries.size(); ++position) {
      const SparseEntry& entry = row.entries[position];
      const u32 code = keys_.add(entry.key);
      if (code == indices_.size()) {
        indices_.push_back(
            {static_cast<float>(entry.value), position, field_names_.add(entry.field)});
        fields_.resize(field_names_.size());
      }
      Index& index = indices_[code];
      index.varies |= index.value != static_cast<float>(entry.value);
      same_positions_ &= index.position == position;
      Field& field = fields_[index.field];
      field.repeats |= std::exchange(field.last_row, rows_) == rows_;
    }
  }

  std::vector<std::string> column_names(Notes& notes) const {
    const u64 varying =
        std::count_if(indices_.begin(), indices_.end(), [](auto& i) { return i.varies; });
    const bool keep_values = varying <= kMostValuedIndices;
    if (!keep_values) {
      notes.push_back(fmt::format(
          "{} indices have values that vary, over the limit of {}: only their presence is used",
          varying, kMostValuedIndices));
    }
    std::set<std::pair<size_t, std::string>> sorted;  // Shorter first, so that x9 precedes x10.
    for (u32 code = 0; code < indices_.size(); ++code) {
      const u32 field = indices_[code].field;
      const bool is_bag = field_names_.text(field).empty() || fields_[field].repeats;
      std::string name = (is_bag ? "features" : "field") + std::string(field_names_.text(field));
      if (keep_values && indices_[code].varies) {
        name = "x" + std::string(keys_.text(code));
        std::replace(name.begin(), name.end(), ':', '_');
      }
      sorted.emplace(name.size(), name);
    }
    std::vector<std::string> names;
    names.reserve(sorted.size());
    for (const auto& entry : sorted) names.push_back(entry.second);
    if (names == std::vector<std::string>{"features"} && same_length_ && same_positions_ &&
        length_ <= kMostPositions) {
      names.clear();
      for (u64 position = 1; position <= length_; ++position) {
        names.push_back(fmt::format("position{}", position));
      }
    }
    return names;
  }

 private:
  struct Index {
    float value;
    u32 position;
    u32 field;
    bool varies = false;
  };
  struct Field {
    u64 last_row = 0;
    bool repeats = false;
  };

  Dictionary keys_;
  std::vector<Index> indices_;
  Dictionary field_names_;
  std::vector<Field> fields_;
  u64 rows_ = 0;
  u64 length_ = 0;
  bool same_length_ = true;
  bool same_positions_ = true;
};

std::optional<CellType> type_of_sparse_column(std::string_view name) {
  const size_t digits = std::min(name.find_first_of("0123456789"), name.size());
  const std::string_view stem = name.substr(0, digits);
  if (name.find_first_not_of("0123456789_", digits) != std::string_view::npos) return std::nullopt;
  if (stem == "features") return CellType::list;
  if (digits == name.size() || !is_one_of(stem, "x field position")) return std::nullopt;
  return stem == "x" ? CellType::number : CellType::id;
}

/// Which column each entry goes to. The label is column 0.
struct SparseLayout {
  explicit SparseLayout(const std::vector<std::string>& names) {
    for (u32 column = 1; column < names.size(); ++column) {
      std::string name = names[column];
      const size_t digits = std::min(name.find_first_of("0123456789"), name.size());
      if (name.starts_with("position")) {
        positions.push_back(column);
      } else if (name.starts_with("x")) {
        std::replace(name.begin(), name.end(), '_', ':');
        if (keys.add(name.substr(1)) == value_columns.size()) value_columns.push_back(column);
      } else if (fields.add(name.substr(digits)) == field_columns.size()) {
        field_columns.push_back(column);
      }
    }
  }

  Dictionary keys;
  std::vector<u32> value_columns;
  Dictionary fields;
  std::vector<u32> field_columns;
  std::vector<u32> positions;
};

class SparseChunk : public WrittenChunk {
 public:
  SparseChunk(std::shared_ptr<const RowOrigin> from, std::shared_ptr<const SparseLayout> layout,
              RecordText text)
      : WrittenChunk(std::move(from)), layout_(std::move(layout)), text_(std::move(text)) {}

 private:
  void write_rows() override {
    std::vector<double> values(width(), kNoValue);
    std::vector<std::string> ids(width());
    for_each_sparse_row(text_, [&](const SparseRow& row, u64 line) {
      check_sparse_row(row, origin->name, line);
      if (row.has_query) report("qid is not used", line);
      for (const u32 column : layout_->value_columns) values[column] = 0;
      if (!layout_->positions.empty() && row.entries.size() != layout_->positions.size()) {
        fail(ErrorCode::bad_input, "{} has {} indices, but every training row had {}",
             origin->place(line), row.entries.size(), layout_->positions.size());
      }
      for (size_t i = 0; i < row.entries.size(); ++i) {
        const SparseEntry& entry = row.entries[i];
        if (!layout_->positions.empty()) {
          ids[layout_->positions[i]] = entry.index;
        } else if (const u32 key = layout_->keys.find(entry.key); key != Dictionary::kAbsent) {
          values[layout_->value_columns[key]] += entry.value;
        } else if (const u32 field = layout_->fields.find(entry.field);
                   field != Dictionary::kAbsent) {
          std::string& cell = ids[layout_->field_columns[field]];
          cell.append(cell.empty() ? "" : "|").append(entry.index);
        } else {
          report("an index that training never saw was left out", line);
        }
      }
      write_cell(row.label);
      for (size_t column = 1; column < ids.size(); ++column) {
        ids[column].empty() ? write_cell(values[column]) : write_cell(ids[column]);
        ids[column].clear();
      }
      lines.push_back(line);
    });
  }

  std::shared_ptr<const SparseLayout> layout_;
  RecordText text_;
};

class SparseReader : public RowReader {
 public:
  SparseReader(RecordCutter cutter, const std::vector<std::string>& names)
      : cutter_(std::move(cutter)), layout_(std::make_shared<SparseLayout>(names)) {
    RowOrigin about{cutter_.name(), "line", names_from_header(names, cutter_.name()), false, true};
    for (const std::string& name : names) about.types.push_back(type_of_sparse_column(name));
    origin = std::make_shared<RowOrigin>(std::move(about));
    // Short rows can stand for very many cells.
    const RecordText head = cutter_.head();
    const u64 lines = std::count(head.view().begin(), head.view().end(), '\n');
    chunk_bytes_ = std::clamp<u64>(rows_in_chunk(names.size()) * head.view().size() / (lines + 1),
                                   256, kChunkBytes);
  }

  std::unique_ptr<RowChunk> next() override {
    auto text = cutter_.next(chunk_bytes_);
    return text ? std::make_unique<SparseChunk>(origin, layout_, std::move(*text)) : nullptr;
  }

 private:
  RecordCutter cutter_;
  std::shared_ptr<const SparseLayout> layout_;
  u64 chunk_bytes_ = 0;
};

}  // namespace

bool looks_sparse(const RecordText& head) {
  u64 pairs = 0;
  u64 sound = 0;
  u64 faulty = 0;
  for_each_sparse_row(head, [&](const SparseRow& row, u64) {
    // "7,2024-01-31 12:30" is a row of CSV that ends in a time.
    const bool plain_label = row.label.find_first_of(",;|\"") == std::string_view::npos;
    ++(row.fault.empty() && plain_label ? sound : faulty);
    pairs += row.pairs;
  });
  return 2 * pairs >= sound && sound > 4 * faulty;
}

std::vector<std::string> survey_sparse(size_t parts, FunctionRef<RecordCutter(size_t)> open,
                                       Notes& notes) {
  SparseSurvey survey;
  for (size_t part = 0; part < parts; ++part) {
    RecordCutter cutter = open(part);
    while (const auto text = cutter.next(kChunkBytes)) {
      for_each_sparse_row(*text, [&](const SparseRow& row, u64 line) {
        check_sparse_row(row, cutter.name(), line);
        survey.add(row);
      });
    }
  }
  return survey.column_names(notes);
}

std::unique_ptr<RowReader> read_sparse(RecordCutter cutter, const std::vector<std::string>& columns,
                                       const std::string& target) {
  std::vector<std::string> names = {target.empty() ? "label" : target};
  std::copy_if(columns.begin(), columns.end(), std::back_inserter(names),
               [&](const auto& name) { return type_of_sparse_column(name).has_value(); });
  require(!type_of_sparse_column(names[0]),
          "{} holds sparse rows, whose target is the first word of each; give --target label",
          cutter.name());
  return std::make_unique<SparseReader>(std::move(cutter), names);
}

}  // namespace weft
