#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "weft/data/schema_state.h"
#include "weft/support/text.h"

// What one value becomes under a schema.
namespace weft {

/// The index of the last of `rising` that is not above `value`, or 0. Has no branch to mispredict.
inline size_t last_at_most(std::span<const float> rising, float value) {
  size_t index = 0;
  for (size_t left = rising.size(); left > 1; left -= left / 2) {
    index += rising[index + left / 2] <= value ? left / 2 : 0;
  }
  return index;
}

inline float through_knots(std::span<const float> knots, float value) {
  if (std::isnan(value) || knots.size() < 2) return 0;
  value = std::clamp(value, knots.front(), knots.back());
  const size_t span = last_at_most(knots.first(knots.size() - 1), value);
  const double within = (double{value} - knots[span]) / (double{knots[span + 1]} - knots[span]);
  return static_cast<float>(2 * (span + within) / (knots.size() - 1) - 1);
}

inline u32 row_of_value(const Schema::State& state, const SchemaField& field, float value) {
  if (state.tells_range(field) && state.columns[field.column].is_outside_range(value))
    return Schema::kReservedRow;
  const SchemaTable& table = state.tables[field.table];
  const size_t at = last_at_most(table.values, value);
  if (!table.values.empty() && table.values[at] == value) return SchemaTable::kFirstValueRow + at;
  if (std::isnan(value) && table.has_missing) return SchemaTable::kMissingRow;
  // Training saw every value that a date part has a row for, so it never used the row for others.
  return field.part == ValuePart::whole ? SchemaTable::kOtherRow : Schema::kReservedRow;
}

}  // namespace weft
