#include "weft/data/encode/date_ranges.h"

#include <algorithm>

#include "weft/data/encode/derived_inputs.h"
#include "weft/data/encode/id_usage.h"
#include "weft/runtime/random.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

/// A masked row teaches nothing of its day, so no more are masked than the other use needs.
u64 rows_for_each_masked(const TrainingData& data) {
  constexpr u64 kEnoughRows = 16384;
  return data.places_are_times ? 4 : std::clamp<u64>(data.train.rows / kEnoughRows, 4, 12);
}

/// How far a masked row's time may move, where the range is 2 long. The level then follows a trend,
/// and the months must explain the seasons. That takes three months, and more with few years to
/// tell the two apart: well within one year, nothing is left of the time.
float blur_of(const SchemaColumn& column) {
  const float years = std::max(column.range.back() - column.range.front(), 1.0F) / 365;
  return std::max(0.5F, 1 / years) / years;
}

std::string day_text(const SchemaColumn& column, float days) {
  std::string text;
  append_date_text(text, std::llround(column.first_day + std::floor(days)), 0);
  return text;
}

void mark_part(Schema::State& state, const std::string& name) {
  const std::vector<DateInput> inputs = date_inputs(state);
  const auto found = std::ranges::find(inputs, name, &DateInput::name);
  if (found == inputs.end()) {
    std::vector<std::string> names;
    names.reserve(inputs.size());
    for (const DateInput& input : inputs) names.push_back(input.name);
    fail(ErrorCode::invalid_argument, "--in-range-only names {}, but the parts of dates are: {}",
         shown(name), names.empty() ? "none" : listed(names));
  }
  SchemaColumn& column = state.columns[found->column];
  if (std::ranges::count(column.in_range_only, found->part) > 0) return;
  if (column.in_range_only.empty()) {
    state.fields.push_back({static_cast<u32>(state.tables.size()), found->column});
    state.tables.push_back(
        {column.name + ".range", SchemaTable::Kind::values, SchemaTable::kFirstValueRow});
  }
  column.in_range_only.push_back(found->part);
}

/// Treats validation rows as new rows would be, had the schema not seen their dates. `direction`
/// is 1 for the dates after training's, and -1 for those before.
void mask_rows_beyond(const Schema::State& state, const DateMask& mask, const Dataset& train,
                      const OpenRows& rows, float direction) {
  const u64 number = std::ranges::find(state.numbers, state.fields[mask.range_field].column,
                                       &SchemaNumber::column) -
                     state.numbers.begin();
  const u64 width = state.number_count();
  const auto time_of = [&](const Dataset& data, u64 row) {
    return direction * data.numbers[row * width + number];
  };
  float end = -1;
  for (u64 row = 0; row < train.rows; ++row) end = std::max(end, time_of(train, row));
  const auto share_at_end = [&](const Dataset& data) {
    double count = 0;
    for (u64 row = 0; row < data.rows; ++row) count += time_of(data, row) >= end ? 1 : 0;
    return count / static_cast<double>(std::max<u64>(data.rows, 1));
  };
  // Dates beyond the end are clamped to it, so they show as more rows there than training has.
  if (share_at_end(rows.data) <= std::min(2 * share_at_end(train), (1 + share_at_end(train)) / 2))
    return;
  const CrossCoder coder(state);
  for (u64 row = 0; row < rows.data.rows; ++row) {
    if (time_of(rows.data, row) < end) continue;
    rows.numbers[row * width + number] = direction * end;
    rows.ids[row * coder.single_ids() + coder.slot(mask.range_field)] = Schema::kReservedRow;
  }
}

}  // namespace

std::vector<DateInput> date_inputs(const Schema::State& state) {
  std::vector<DateInput> inputs;
  const auto add = [&](u32 column, ValuePart part, CrossInput input) {
    inputs.push_back({fmt::format("{}.{}", state.columns[column].name,
                                  kDatePartNames[static_cast<size_t>(part)]),
                      column, part, input});
  };
  for (u32 index = 0; index < state.numbers.size(); ++index) {
    const SchemaNumber& number = state.numbers[index];
    if (state.columns[number.column].type == CellType::date && number.knots.size() > 1)
      add(number.column, ValuePart::whole, {true, index});
  }
  for (u32 index = 0; index < state.fields.size(); ++index) {
    const SchemaField& field = state.fields[index];
    if (field.part != ValuePart::whole) add(field.column, field.part, {false, index});
  }
  return inputs;
}

TrainingData with_date_masks(const TrainingData& data, const std::vector<std::string>& names,
                             Threads& threads) {
  if (names.empty() && date_masks(data.schema.state()).empty()) return data;
  Schema::State state = data.schema.state();
  for (const std::string& name : names) mark_part(state, name);
  const OpenRows train(data.train, state, threads);
  const OpenRows validation(data.validation, state, threads);
  const CrossCoder coder(state);
  const std::vector<DateMask> masks = date_masks(state);
  const u64 fields_before = data.schema.state().fields.size();
  for (const DateMask& mask : masks) {
    if (mask.range_field < fields_before) continue;
    for (const float direction : {1.0F, -1.0F})
      mask_rows_beyond(state, mask, train.data, validation, direction);
  }
  const Random random(0);
  for (u64 row = 0; row < data.train.rows; ++row) {
    if (random.bits(row) % rows_for_each_masked(data) != 0) continue;
    // Of several dates, any may be the one that runs on.
    const u64 surest = random.stream(1).bits(row) % masks.size();
    for (u64 index = 0; index < masks.size(); ++index) {
      if (index != surest && random.stream(2 + index).bits(row) % 2 == 0) continue;
      train.ids[row * coder.single_ids() + coder.slot(masks[index].range_field)] =
          Schema::kReservedRow;
      if (const std::optional<u32> number = masks[index].blurred) {
        const float blur = blur_of(state.columns[state.numbers[*number].column]);
        float& time = train.numbers[row * state.number_count() + *number];
        time = std::clamp(time + random.stream(2 + masks.size() + index).symmetric(row, blur),
                          -1.0F, 1.0F);
      }
    }
  }
  const DerivedInputs derived(state);
  derived.apply_masks(train.ids, train.numbers, 0, data.train.rows);
  derived.apply_masks(validation.ids, validation.numbers, 0, data.validation.rows);
  if (state.fields.size() > fields_before) measure_id_usage(state, train.data);
  TrainingData masked = data;
  masked.train = train.data;
  masked.validation = validation.data;
  masked.schema = make_schema(std::move(state));
  return masked;
}

std::string outside_range_note(const SchemaColumn& column, u64 outside, u64 rows) {
  std::vector<std::string> parts;
  parts.reserve(column.in_range_only.size());
  for (const ValuePart part : column.in_range_only) {
    parts.emplace_back(part == ValuePart::whole ? "exact time"
                                                : kDatePartNames[static_cast<size_t>(part)]);
  }
  return fmt::format("in {} of {}, column {} is outside the training range, {} to {}{}", outside,
                     counted(rows, "row"), shown(column.name),
                     day_text(column, column.range.front()), day_text(column, column.range.back()),
                     parts.empty() ? "" : "; there the model does without its " + listed(parts));
}

}  // namespace weft
