#include "weft/data/encode/crosses.h"

#include <fmt/format.h>

#include <algorithm>

#include "weft/data/encode/id_usage.h"
#include "weft/runtime/random.h"
#include "weft/support/fail.h"
#include "weft/support/pages.h"
#include "weft/support/text.h"

namespace weft {
namespace {

constexpr u64 kMostCrossBuckets = u64{1} << 20;
/// A numeric column that embeds at most this many values, such as a day, is crossed by value.
constexpr u64 kMostValuesToCross = 32;

Dataset with_room_for_crosses(const Dataset& data, const Schema::State& state, u32 crosses,
                              Threads& threads) {
  struct Storage {
    std::shared_ptr<const void> original;
    PageStore ids{available_memory() / 2};
  };
  const auto storage = std::make_shared<Storage>();
  storage->original = data.storage;
  const CrossCoder coder(state);
  const u64 width = coder.single_ids();
  const u64 old_width = width - crosses;
  const std::span<u32> ids = storage->ids.allocate<u32>(data.rows * width);
  constexpr u64 kRowsInTask = 4096;
  threads.run_ranges(data.rows, kRowsInTask, [&](u64 begin, u64 end) {
    for (u64 row = begin; row < end; ++row)
      std::ranges::copy(data.ids.subspan(row * old_width, old_width), &ids[row * width]);
    for (u32 field = state.fields.size() - crosses; field < state.fields.size(); ++field)
      coder.encode(field, ids, data.numbers, begin, end);
  });
  Dataset wider = data;
  wider.ids = ids;
  wider.storage = storage;
  return wider;
}

}  // namespace

std::vector<Crossable> crossables_of(const Schema::State& state) {
  std::vector<Crossable> all;
  std::vector<bool> is_listed(state.columns.size());
  for (u32 index = 0; index < state.fields.size(); ++index) {
    const SchemaField& field = state.fields[index];
    const SchemaTable& table = state.tables[field.table];
    if (field.pooling != Pooling::none || !field.cross.empty()) continue;
    if (field.part != ValuePart::whole) {
      all.push_back({table.name, {false, index}});
    } else if (table.kind != SchemaTable::Kind::values ||
               (!table.values.empty() && table.values.size() <= kMostValuesToCross)) {
      all.push_back({state.columns[field.column].name, {false, index}});
      is_listed[field.column] = true;
    }
  }
  for (u32 index = 0; index < state.numbers.size(); ++index) {
    const u32 column = state.numbers[index].column;
    if (!is_listed[column]) all.push_back({state.columns[column].name, {true, index}});
  }
  return all;
}

void add_named_cross(Schema::State& state, const CrossRole& cross, u64 rows) {
  const std::vector<Crossable> crossables = crossables_of(state);
  std::vector<CrossInput> inputs;
  for (const std::string& name : cross.inputs) {
    const auto found = std::ranges::find(crossables, name, &Crossable::name);
    require(found != crossables.end(),
            "--cross cannot use {}: it must be a column with one value in each row, or a part of "
            "a date that varies",
            shown(name));
    inputs.push_back(found->input);
  }
  const u64 buckets = std::clamp<u64>(2 * rows, 1024, kMostCrossBuckets);
  add_cross(state, cross.name, inputs, cross.hash_buckets > 0 ? cross.hash_buckets : buckets);
}

std::string binned_inputs(const Schema::State& state, std::span<const SchemaField> fields) {
  std::vector<std::string> phrases;
  for (const SchemaField& field : fields) {
    for (const CrossInput input : field.cross) {
      if (!input.is_number) continue;
      const SchemaColumn& column = state.columns[state.numbers[input.index].column];
      std::string phrase =
          fmt::format("{} is cut into {} {}", column.name, CrossInput::kBins,
                      column.type == CellType::date ? "periods of time" : "quantile bins");
      if (std::ranges::find(phrases, phrase) == phrases.end()) phrases.push_back(std::move(phrase));
    }
  }
  return phrases.empty() ? "" : fmt::format(" ({})", fmt::join(phrases, "; "));
}

CrossCoder::CrossCoder(const Schema::State& state) : state_(state), numbers_(state.numbers.size()) {
  for (const SchemaField& field : state.fields) {
    slots_.push_back(single_ids_);
    single_ids_ += field.pooling == Pooling::none;
  }
}

void CrossCoder::encode(u32 field, std::span<u32> ids, std::span<const float> numbers, u64 begin,
                        u64 end) const {
  const std::vector<CrossInput>& inputs = state_.fields[field].cross;
  const u64 buckets = state_.tables[state_.fields[field].table].rows - 1;
  const bool exact = state_.combinations(inputs) <= buckets;
  for (u64 row = begin; row < end; ++row) {
    u64 key = 0;
    bool known = true;
    for (const CrossInput input : inputs) {
      const u32 id = value(input, ids, numbers, row);
      known &= id != Schema::kReservedRow;
      key = exact ? key * state_.range_of(input) + id - 1 : mix64(key + id);
    }
    ids[row * single_ids_ + slots_[field]] = known ? 1 + key % buckets : Schema::kReservedRow;
  }
}

TrainingData with_crosses(const TrainingData& data, const std::vector<std::string>& names,
                          Threads& threads) {
  if (names.empty()) return data;
  Schema::State state = data.schema.state();
  for (const std::string& name : names)
    add_named_cross(state, {name, split_text(name, "*")}, data.train.rows);
  Dataset train = with_room_for_crosses(data.train, state, names.size(), threads);
  Dataset validation = with_room_for_crosses(data.validation, state, names.size(), threads);
  measure_id_usage(state, train);
  return {make_schema(std::move(state)), std::move(train), std::move(validation), data.notes};
}

}  // namespace weft
