#include "weft/data/encode/crosses.h"

#include <numeric>

#include "weft/data/encode/derived_inputs.h"
#include "weft/data/encode/id_usage.h"
#include "weft/runtime/random.h"
#include "weft/support/text.h"

namespace weft {

CrossCoder::CrossCoder(const Schema::State& state) : state_(state), numbers_(state.number_count()) {
  u32 bags = 0;
  for (const SchemaField& field : state.fields)
    slots_.push_back(field.pooling == Pooling::none ? single_ids_++ : bags++);
}

std::optional<u64> CrossCoder::hash(const std::vector<CrossInput>& inputs, std::span<const u32> ids,
                                    std::span<const float> numbers, u64 row) const {
  u64 key = 0;
  for (const CrossInput input : inputs) {
    const u32 id = value(input, ids, numbers, row);
    if (id == Schema::kReservedRow) return std::nullopt;
    key = mix64(key + id);
  }
  return key;
}

void CrossCoder::encode(u32 field, std::span<u32> ids, std::span<const float> numbers, u64 begin,
                        u64 end) const {
  const std::vector<CrossInput>& inputs = state_.fields[field].cross;
  const std::vector<u64> ranges = exact_ranges(state_, state_.fields[field]);
  const u64 exact_rows = exact_row_count(ranges);
  const u64 buckets = state_.tables[state_.fields[field].table].rows - 1 - exact_rows;
  const auto row_of = [&](u64 row) -> u64 {
    u64 exact = 0;
    bool fits = !ranges.empty();
    for (size_t i = 0; fits && i < inputs.size(); ++i) {
      const u32 id = value(inputs[i], ids, numbers, row);
      if (id == Schema::kReservedRow) return id;
      fits = id <= ranges[i];
      exact = exact * ranges[i] + id - 1;
    }
    if (fits) return 1 + exact;
    const std::optional<u64> key = hash(inputs, ids, numbers, row);
    return key ? 1 + exact_rows + *key % buckets : Schema::kReservedRow;
  };
  for (u64 row = begin; row < end; ++row) ids[row * single_ids_ + slots_[field]] = row_of(row);
}

u64 exact_row_count(const std::vector<u64>& ranges) {
  return ranges.empty() ? 0
                        : std::accumulate(ranges.begin(), ranges.end(), u64{1}, std::multiplies());
}

std::vector<u64> exact_ranges(const Schema::State& state, const SchemaField& cross) {
  std::vector<u64> ranges = cross.exact_ranges;
  if (ranges.empty() && state.combinations(cross.cross) < state.tables[cross.table].rows) {
    for (const CrossInput input : cross.cross) ranges.push_back(state.range_of(input));
  }
  return ranges;
}

TrainingData with_crosses(const TrainingData& data, const std::vector<std::string>& names,
                          Threads& threads) {
  if (names.empty()) return data;
  Schema::State state = data.schema.state();
  for (const std::string& name : names)
    add_named_cross(state, {name, split_text(name, "*")}, data.train.rows);
  TrainingData crossed = data;
  crossed.train = with_derived_inputs(data.train, state, threads);
  crossed.validation = with_derived_inputs(data.validation, state, threads);
  measure_id_usage(state, crossed.train);
  crossed.schema = make_schema(std::move(state));
  return crossed;
}

}  // namespace weft
