#pragma once

#include <algorithm>

#include "weft/data/read/cell_values.h"
#include "weft/data/read/records.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

// One line of libsvm, libfm or libffm.
namespace weft {

inline constexpr std::string_view kSparseLevels = "levels";

struct SparseEntry {
  std::string_view key;    ///< "7", or "2:7".
  std::string_view field;  ///< Empty but in libffm.
  std::string_view index;
  double value = 0;
};

struct SparseRow {
  std::string_view label;
  std::string_view weight;
  std::vector<SparseEntry> entries;  ///< Without those that are zero.
  u64 pairs = 0;
  bool has_query = false;
  std::string_view fault;  ///< The first word that makes no sense.

  /// Whether the label is several, as in 2,4. "7,2024-01-31 12:30" is a row of CSV instead.
  bool has_labels() const {
    return label.find(',') != std::string_view::npos &&
           std::ranges::all_of(split_text(label, ","), [](const std::string& one) {
             return one.size() < 8 && parse_count(one);
           });
  }

  /// Unless rows `have_labels`, a first word with a colon is an entry. So it is after a blank,
  /// which is how a row with none of several labels starts.
  void parse(std::string_view line, bool have_labels) {
    label = weight = fault = {};
    entries.clear();
    pairs = 0;
    have_labels = have_labels && !line.starts_with(' ');
    line = trimmed(line.substr(0, line.find('#')));
    for (bool first = true; !line.empty() && fault.empty(); first = false) {
      const std::string_view word =
          line.substr(0, std::find_if(line.begin(), line.end(), is_blank) - line.begin());
      line = trimmed(line.substr(word.size()));
      const size_t colon = word.find(':');
      if (first && colon == std::string_view::npos) {
        label = word;
      } else if (first && have_labels && colon == word.rfind(':') &&
                 read_number(word.substr(0, colon)).valid() &&
                 read_number(word.substr(colon + 1)).usual >= 0) {
        label = word.substr(0, colon);
        weight = word.substr(colon + 1);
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
    if (!parse_count(entry.index) || (std::isnan(entry.value) && lowered(value) != "nan"))
      return false;
    if (entry.value != 0) entries.push_back(entry);
    ++pairs;
    return true;
  }
};

template <class Visit>
void for_each_sparse_row(const RecordText& text, bool have_labels, const Visit& visit) {
  SparseRow row;
  u64 line = text.first_line();
  for (std::string_view rest = text.view(); !rest.empty(); ++line) {
    const size_t end = rest.find('\n');
    row.parse(rest.substr(0, end), have_labels);
    rest.remove_prefix(end + 1);
    if (!row.label.empty() || row.pairs > 0 || !row.fault.empty()) visit(row, line);
  }
}

inline void check_sparse_row(const SparseRow& row, const std::string& file_name, u64 line) {
  if (row.fault.empty()) return;
  fail(ErrorCode::bad_input,
       "{} line {}: {} is neither INDEX:VALUE nor FIELD:INDEX:VALUE. If the file is not libsvm, "
       "libfm or libffm, give --format text",
       file_name, line, shown(row.fault));
}

}  // namespace weft
