#include "weft/data/encode/derived_inputs.h"

#include <algorithm>

#include "weft/data/encode/target_encodings.h"
#include "weft/support/fail.h"
#include "weft/support/pages.h"

namespace weft {
namespace {

constexpr u64 kRowsInDerivingTask = 4096;

/// The day of the month with another part has few dates for each value, until some years have
/// passed.
bool singles_out_days(const Schema::State& state, u32 column,
                      const std::vector<CrossInput>& inputs) {
  const std::vector<float>& range = state.columns[column].range;
  bool has_day = false;
  bool has_other = false;
  for (const CrossInput input : inputs) {
    if (input.is_number || state.fields[input.index].column != column) continue;
    (state.fields[input.index].part == ValuePart::day ? has_day : has_other) = true;
  }
  return has_day && has_other && range.back() - range.front() < 3 * 365;
}

DateMask mask_of(const Schema::State& state, u32 range_field) {
  const u32 column = state.fields[range_field].column;
  const auto is_masked = [&](u32 other, ValuePart part) {
    return other == column && std::ranges::count(state.columns[column].in_range_only, part) > 0;
  };
  DateMask mask{range_field};
  const bool blurs = state.rules >= ReadingRules::schema4 && is_masked(column, ValuePart::whole);
  const auto reads_masked = [&](const std::vector<CrossInput>& inputs) {
    return (blurs && singles_out_days(state, column, inputs)) ||
           std::ranges::any_of(inputs, [&](CrossInput input) {
             return std::ranges::count(input.is_number ? mask.numbers : mask.fields, input.index) >
                    0;
           });
  };
  u32 number = 0;
  for (; number < state.numbers.size(); ++number) {
    if (is_masked(state.numbers[number].column, ValuePart::whole)) mask.numbers.push_back(number);
  }
  for (u32 index = 0; index < state.fields.size(); ++index) {
    const SchemaField& field = state.fields[index];
    if (field.cross.empty() ? index != range_field && is_masked(field.column, field.part)
                            : reads_masked(field.cross))
      mask.fields.push_back(index);
  }
  for (const TargetEncoding& encoding : state.encodings) {
    const bool masked = reads_masked(encoding.inputs);
    for (u64 value = 0; value < state.encoding_width(); ++value, ++number) {
      if (masked) mask.numbers.push_back(number);
    }
  }
  if (blurs && !mask.numbers.empty()) {
    mask.blurred = mask.numbers.front();
    mask.numbers.erase(mask.numbers.begin());
  }
  return mask;
}

}  // namespace

std::vector<DateMask> date_masks(const Schema::State& state) {
  std::vector<DateMask> masks;
  for (u32 index = 0; index < state.fields.size(); ++index) {
    if (state.tells_range(state.fields[index])) masks.push_back(mask_of(state, index));
  }
  return masks;
}

void DerivedInputs::complete(std::span<u32> ids, std::span<float> numbers, u64 begin,
                             u64 end) const {
  for (u32 field = 0; field < state_.fields.size(); ++field) {
    if (!state_.fields[field].cross.empty()) encode(field, ids, numbers, begin, end);
  }
  look_up_encodings(state_, *this, ids, numbers, begin, end);
  apply_masks(ids, numbers, begin, end);
}

void DerivedInputs::apply_masks(std::span<u32> ids, std::span<float> numbers, u64 begin,
                                u64 end) const {
  const u64 width = state_.number_count();
  for (const DateMask& mask : masks_) {
    for (u64 row = begin; row < end; ++row) {
      u32* const own = &ids[row * single_ids()];
      if (own[slot(mask.range_field)] != Schema::kReservedRow) continue;
      for (const u32 field : mask.fields) own[slot(field)] = Schema::kReservedRow;
      for (const u32 number : mask.numbers) numbers[row * width + number] = 0;
    }
  }
}

OpenRows::OpenRows(const Dataset& rows, const Schema::State& state, Threads& threads) : data(rows) {
  if (rows.rows == 0) return;
  struct Storage {
    std::shared_ptr<const void> original;
    PageStore pages{available_memory() / 2};
  };
  const auto storage = std::make_shared<Storage>();
  storage->original = rows.storage;
  const u64 id_width = CrossCoder(state).single_ids();
  const u64 number_width = state.number_count();
  const u64 old_ids = rows.ids.size() / rows.rows;
  const u64 old_numbers = rows.numbers.size() / rows.rows;
  require(old_ids <= id_width && old_numbers <= number_width,
          "the rows have more inputs than the schema");
  data.ids = ids = storage->pages.allocate<u32>(rows.rows * id_width);
  data.numbers = numbers = storage->pages.allocate<float>(rows.rows * number_width);
  data.storage = storage;
  threads.run_ranges(rows.rows, kRowsInDerivingTask, [&](u64 begin, u64 end) {
    for (u64 row = begin; row < end; ++row) {
      u32* const own = ids.data() + row * id_width;
      std::fill(std::copy_n(rows.ids.data() + row * old_ids, old_ids, own), own + id_width,
                SchemaTable::kOtherRow);
      std::copy_n(rows.numbers.data() + row * old_numbers, old_numbers,
                  numbers.data() + row * number_width);
    }
  });
}

Dataset with_derived_inputs(const Dataset& rows, const Schema::State& state, Threads& threads) {
  const OpenRows open(rows, state, threads);
  const DerivedInputs derived(state);
  threads.run_ranges(rows.rows, kRowsInDerivingTask, [&](u64 begin, u64 end) {
    derived.complete(open.ids, open.numbers, begin, end);
  });
  return open.data;
}

Dataset completed_for(const Schema::State& state, const Dataset& rows, Threads& threads) {
  u64 singles = 0;
  u64 of_columns = 0;
  for (const SchemaField& field : state.fields) {
    if (field.pooling != Pooling::none) continue;
    ++singles;
    if (field.cross.empty() && !state.tells_range(field)) of_columns = singles;
  }
  const u64 ids = rows.rows > 0 ? rows.ids.size() / rows.rows : 0;
  const bool lacks_some = ids < singles || !state.encodings.empty();
  const bool has_columns = rows.ids.size() == ids * rows.rows && ids >= of_columns &&
                           ids <= singles &&
                           rows.numbers.size() == rows.rows * state.numbers.size();
  return lacks_some && has_columns ? with_derived_inputs(rows, state, threads) : rows;
}

}  // namespace weft
