#include <set>

#include "weft/data/read/formats.h"
#include "weft/data/read/sparse_row.h"

namespace weft {
namespace {

constexpr u64 kMostValuedIndices = 4096;
constexpr u64 kMostPositions = 256;

/// Learns from all rows which indices carry a number, and which only say that they are there.
class SparseSurvey {
 public:
  void add(const SparseRow& row) {
    same_length_ &= rows_ == 0 || row.entries.size() == length_;
    length_ = row.entries.size();
    ++rows_;
    has_weights_ |= !row.weight.empty();
    has_label_lists_ |= row.has_labels();
    for (u32 position = 0; position < row.entries.size(); ++position) {
      const SparseEntry& entry = row.entries[position];
      Index& index = indices_.add(entry.key, {static_cast<float>(entry.value), position});
      index.varies |= index.value != static_cast<float>(entry.value);
      same_positions_ &= index.position == position;
      Field& field = fields_.add(entry.field);
      field.repeats |= std::exchange(field.last_row, rows_) == rows_;
    }
  }

  std::vector<std::string> column_names(ReadingRules rules, Notes& notes) const {
    const u64 varying = std::ranges::count(indices_.values, true, &Index::varies);
    const bool keep_values = varying <= kMostValuedIndices;
    const bool keep_levels = !keep_values && rules >= ReadingRules::schema4;
    if (!keep_values) {
      notes.push_back(
          fmt::format("{} indices have values that vary, over the limit of {} columns: {}", varying,
                      kMostValuedIndices,
                      keep_levels ? "each is an id, and so is each level of its value"
                                  : "only their presence is used"));
    }
    std::set<std::pair<size_t, std::string>> sorted;  // Shorter first, so that x9 precedes x10.
    const auto add_name = [&](const std::string& name) { sorted.emplace(name.size(), name); };
    for (u32 code = 0; code < indices_.keys.size(); ++code) {
      std::string key(indices_.keys.text(code));
      const std::string field = key.find(':') == key.npos ? "" : key.substr(0, key.find(':'));
      const bool is_bag = field.empty() || fields_.find(field).value().repeats;
      const bool varies = indices_.values[code].varies;
      std::ranges::replace(key, ':', '_');
      add_name(keep_values && varies ? "x" + key : (is_bag ? "features" : "field") + field);
      if (keep_levels && varies) add_name(std::string(kSparseLevels) + field);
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
    if (has_weights_) names.emplace_back(kSparseWeight);
    if (has_label_lists_) names.emplace_back(kSparseLabelLists);
    return names;
  }

 private:
  struct Index {
    float value;
    u32 position;
    bool varies = false;
  };
  struct Field {
    u64 last_row = 0;
    bool repeats = false;
  };

  TextMap<Index> indices_;
  TextMap<Field> fields_;
  u64 rows_ = 0;
  u64 length_ = 0;
  bool has_weights_ = false;
  bool has_label_lists_ = false;
  bool same_length_ = true;
  bool same_positions_ = true;
};

}  // namespace

bool looks_sparse(const RecordText& head, bool is_expected) {
  u64 pairs = 0;
  u64 sound = 0;
  u64 faulty = 0;
  for_each_sparse_row(head, true, [&](const SparseRow& row, u64) {
    const bool plain_label =
        row.label.find_first_of(",;|\"") == std::string_view::npos || row.has_labels();
    ++(row.fault.empty() && plain_label ? sound : faulty);
    pairs += row.pairs + !row.weight.empty();
  });
  return (2 * pairs >= sound || is_expected) && sound > 4 * faulty;
}

std::vector<std::string> survey_sparse(size_t parts, FunctionRef<RecordCutter(size_t)> open,
                                       ReadingRules rules, Notes& notes) {
  SparseSurvey survey;
  for (size_t part = 0; part < parts; ++part) {
    RecordCutter cutter = open(part);
    while (const auto text = cutter.next(kChunkBytes)) {
      for_each_sparse_row(*text, true, [&](const SparseRow& row, u64 line) {
        check_sparse_row(row, cutter.name(), line);
        survey.add(row);
      });
    }
  }
  return survey.column_names(rules, notes);
}

}  // namespace weft
