#include "weft/data/infer/vector_columns.h"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "weft/data/limits.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

std::optional<double> read_component(std::string_view item) {
  double value = 0;
  const char* const end = item.data() + item.size();
  if (!item.empty() && fast_float::from_chars(item.data(), end, value).ptr == end) return value;
  static const MissingCells kMarkers;
  if (kMarkers.contains(item) || item == "None") return kNoValue;
  const Readings readings = read_number(item);
  return readings.valid() ? std::optional(readings.under(true)) : std::nullopt;
}

/// Unlike in a list of ids, an empty item keeps its place.
std::string_view append_components(std::string_view text, char separator,
                                   std::vector<float>& values) {
  for (size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
    end = std::min(text.find(separator, start), text.size());
    const std::string_view item = trimmed(text.substr(start, end - start));
    if (item.empty() && separator == ' ') continue;
    const std::optional<double> value = read_component(item);
    if (!value) return item;
    values.push_back(static_cast<float>(*value));
  }
  return {};
}

}  // namespace

std::string_view read_vector(std::string_view cell, std::vector<float>& values) {
  values.clear();
  if (const auto items = printed_items(cell, /*with_nulls=*/true)) {
    for (const std::string_view item : *items) {
      if (const auto word = append_components(item, '|', values); !word.empty()) return word;
    }
    return {};
  }
  for (const char separator : {'|', ';', ','}) {
    if (cell.find(separator) != cell.npos) return append_components(cell, separator, values);
  }
  return append_components(cell, ' ', values);
}

u32 vector_length(const std::string& name, const Sample& sample, const ColumnRole& role,
                  const StatedColumn& stated) {
  constexpr u64 kJudgedVectors = 256;
  const bool is_asked = role.required && role.type == CellType::number;
  if (!is_asked && (role.required || role.type.value_or(CellType::list) != CellType::list))
    return 0;
  std::map<u64, u64> cells_by_length;
  u64 cells = 0;
  u64 numbers = 0;
  bool has_fractions = false;
  std::vector<float> values;
  for (u64 i = 0; i < sample.size(); i += ceil_div(sample.size(), kJudgedVectors)) {
    // A stray word is an error, which the reading of all the rows names.
    const bool has_words = !read_vector(sample[i].text, values).empty();
    if (!has_words && values.empty()) continue;
    ++cells;
    if (has_words) continue;
    ++cells_by_length[values.size()];
    numbers += read_number(sample[i].text).valid() ? 1 : 0;
    has_fractions |=
        std::ranges::any_of(values, [](float x) { return std::abs(std::fmod(x, 1)) > 0; });
  }
  if (cells_by_length.empty()) return 0;
  const auto [length, count] = *std::ranges::max_element(
      cells_by_length, {}, [](const auto& entry) { return entry.second; });
  const bool is_typed = stated.type == CellType::list;
  // 1,234.5 is one number. Lists of codes, such as 250.01|401.9, vary in length.
  const bool are_lists = is_typed || (length > 1 && 2 * numbers < count);
  const bool are_alike = 10 * count > 9 * cells;
  const bool are_vectors = stated.holds_floats ? has_fractions || (count == cells && length > 1)
                                               : has_fractions && are_alike && length > 1;
  if (!are_lists || !(are_vectors || is_asked)) return 0;
  if (length <= kMaxDimensions) return length;
  fail(ErrorCode::bad_input, "column {} has vectors of {} numbers, more than the limit of {}",
       shown(name), length, kMaxDimensions);
}

}  // namespace weft
