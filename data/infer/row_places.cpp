#include "weft/data/infer/row_places.h"

#include <algorithm>

#include "weft/data/read/cursor.h"
#include "weft/runtime/random.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

/// Of a quarter or a week, as in 2024Q1 and 2024-W05: a number that rises with them.
double period_number(std::string_view id) {
  const int year = take_digits(id, 4);
  take_while(id, [](char c) { return c == '-' || c == ' '; });
  const bool has_unit = take_prefix(id, "Q") || take_prefix(id, "W") || take_prefix(id, "M");
  const int period = take_digits(id, 2);
  return year >= 1000 && has_unit && period >= 0 && id.empty() ? 100 * year + period : kNoValue;
}

/// The time of each id, if they count time. Numbers that were read as ids too do.
std::vector<double> times_of_ids(const RawColumn& column) {
  if (column.plan.hashed) return {};
  const bool takes_numbers = column.plan.with_number || names_a_period(column.plan.name);
  std::vector<double> times = {kNoValue};
  while (times.size() < column.dictionary.size()) {
    const std::string_view id = column.dictionary.text(times.size());
    const double number = takes_numbers
                              ? read_number(id, column.rules).under(column.plan.other_convention)
                              : kNoValue;
    times.push_back(std::isnan(number) ? period_number(id) : number);
    if (std::isnan(times.back())) return {};
  }
  return times;
}

/// What orders the rows: the time, with a missing one first, or a random number for each id.
std::vector<double> order_keys(const RawTable& table, const RawColumn& column,
                               std::span<const double> id_times, u64 seed) {
  const Random random = Random(seed).stream(0x67726f7570);
  std::vector<double> keys;
  keys.reserve(table.rows);
  table.for_each_row([&](const RawBlock& block, u64 row) {
    const u32 code = block.cells(column)[row];
    if (column.plan.has_ids() && id_times.empty()) {
      const std::string_view id = column.plan.hashed ? "" : column.dictionary.text(code);
      const auto merged = merged_id(id, column.rules);
      const u64 hash = column.plan.hashed ? code : hash_bytes(merged ? *merged : id);
      keys.push_back(static_cast<double>(random.bits(hash) >> 11));
    } else {
      const double time = id_times.empty() ? block.instant(column, row) : id_times[code];
      keys.push_back(std::isnan(time) ? -INFINITY : time);
    }
  });
  return keys;
}

}  // namespace

RowPlaces place_rows(const RawTable& table, const std::string& split_by,
                     const LoadOptions& options) {
  const double fraction = options.validation ? 0 : options.validation_fraction;
  if (split_by.empty() || table.rows == 0) return {split_rows(table.rows, fraction, options.seed)};
  const auto column = std::ranges::find_if(
      table.columns, [&](const RawColumn& one) { return one.plan.name == split_by; });
  require(column != table.columns.end(), "--split-by names {}, which the model does not read",
          shown(split_by));
  require(column->plan.type != CellType::list,
          "--split-by needs one value in each row, and {} has lists", shown(split_by));
  std::vector<double> id_times;
  if (column->plan.has_ids() && options.rules >= ReadingRules::schema4)
    id_times = times_of_ids(*column);
  const std::vector<double> keys = order_keys(table, *column, id_times, options.seed);
  std::vector<double> sorted = keys;
  std::ranges::sort(sorted);
  require(sorted.front() != sorted.back(), "--split-by cannot use {}: it is the same in each row",
          shown(split_by));

  RowPlaces split{RowSplit(table.rows), {}, !column->plan.has_ids() || !id_times.empty()};
  std::vector<float> held_out;
  for (u64 row = 0; row < table.rows; ++row) {
    const auto [first, last] = std::equal_range(sorted.begin(), sorted.end(), keys[row]);
    const double place = static_cast<double>((first - sorted.begin()) + (last - sorted.begin())) /
                         static_cast<double>(2 * table.rows);
    split.held_out[row] =
        fraction > 0 && first != sorted.begin() && (place > 1 - fraction || last == sorted.end());
    (split.held_out[row] ? held_out : split.places).push_back(static_cast<float>(place));
  }
  split.places.insert(split.places.end(), held_out.begin(), held_out.end());
  return split;
}

}  // namespace weft
