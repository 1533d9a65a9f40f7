#pragma once

#include "weft/data/load.h"
#include "weft/data/schema_state.h"

// What a model makes of dates outside the range that it was trained on.
namespace weft {

/// A part of a date that a schema reads, such as "when.month".
struct DateInput {
  std::string name;
  u32 column = 0;
  ValuePart part = ValuePart::whole;
  CrossInput input;
};

std::vector<DateInput> date_inputs(const Schema::State& state);

/// Marks the named parts as SchemaColumn::in_range_only. Then leaves all such parts out of a share
/// of the training rows, from which a network learns to do without them, and out of the validation
/// rows that are later than all of those.
TrainingData with_date_masks(const TrainingData& data, const std::vector<std::string>& names,
                             Threads& threads);

std::string outside_range_note(const SchemaColumn& column, u64 outside, u64 rows);

}  // namespace weft
