#include "weft/models/tuning/sampled_columns.h"

#include <algorithm>

#include "weft/data/encode/target_values.h"
#include "weft/models/tuning/defaults.h"
#include "weft/runtime/random.h"

namespace weft {
namespace {

// These bound the search's time and memory, whatever the size of the data.
constexpr u64 kMostSampledRows = u64{1} << 18;
constexpr u64 kMostSampledCells = u64{1} << 22;
constexpr u64 kMostSearchedColumns = 32;

std::vector<SampledColumns::Column> nameable_columns(const Schema& schema) {
  const Schema::State& state = schema.state();
  std::vector<SampledColumns::Column> columns;
  for (const auto& [name, input] : crossables_of(state)) {
    // The config could not name these.
    if (name.empty() || name.find_first_of("*=") != std::string::npos) continue;
    const u32 column =
        input.is_number ? state.numbers[input.index].column : state.fields[input.index].column;
    const bool is_numeric = state.columns[column].type == CellType::number;
    const bool is_binned = is_numeric && input.is_number && !follows_earlier_release(schema) &&
                           state.numbers[input.index].knots.size() > CrossInput::kBins;
    columns.push_back({name, input, is_numeric, is_binned});
  }
  return columns;
}

/// In the order of the split's blocks.
std::vector<u64> rows_to_search(const TrainingData& data, u64 columns) {
  const u64 most =
      std::min(kMostSampledRows, ceil_div(kMostSampledCells, std::max<u64>(columns, 1)));
  std::vector<u64> rows = sampled_rows(data.train.rows, std::min(data.train.rows, most));
  if (!data.places.empty())
    std::ranges::stable_sort(rows, {}, [&](u64 row) { return data.places[row]; });
  return rows;
}

AdditiveFit fit_for(const TrainingData& data, u64 value, const std::vector<u64>& sample) {
  constexpr float kBlocks = 10;
  const TargetValues values(data);
  std::vector<float> targets;
  std::vector<float> weights;
  std::vector<u32> blocks;
  for (const u64 row : sample) {
    targets.push_back(values.value(row, value));
    weights.push_back(values.weight(row));
    if (!data.places.empty()) blocks.push_back(static_cast<u32>(data.places[row] * kBlocks));
  }
  const bool is_class =
      value == 0 ? values.has_class()
                 : std::ranges::all_of(targets, [](float one) { return one >= 0 && one <= 1; });
  return {std::move(targets), std::move(weights), std::move(blocks), is_class};
}

}  // namespace

std::vector<u64> sampled_rows(u64 rows, u64 count) {
  std::vector<u64> sample(count);
  for (u64 i = 0; i < count; ++i) sample[i] = i * rows / count + mix64(i) % (rows / count);
  return sample;
}

SampledColumns::SampledColumns(const TrainingData& data, u64 value, Threads& threads)
    : data_(data),
      threads_(threads),
      columns_(nameable_columns(data.schema)),
      rows_(rows_to_search(data, columns_.size())),
      fit_(fit_for(data, value, rows_)) {
  constexpr u64 kFirstPasses = 6;
  threads.run(columns_.size(), [&](u64 index) {
    Column& column = columns_[index];
    column.grouping = grouping_of(column.input);
    column.alone = fit_.evidence_for(column.grouping);
  });
  std::ranges::stable_sort(columns_, std::greater(), &Column::alone);
  columns_.resize(std::min<u64>(columns_.size(), kMostSearchedColumns));
  for (const Column& column : columns_) fit_.add(column.grouping);
  fit_.refit(kFirstPasses);
}

void SampledColumns::weigh_leftovers() {
  threads_.run(columns_.size(), [&](u64 index) {
    columns_[index].leftover = std::max(fit_.evidence_for(columns_[index].grouping), 0.0);
  });
}

double SampledColumns::evidence_beyond_columns(const Combination& combination,
                                               const Grouping& grouping) const {
  double evidence = fit_.evidence_for(grouping);
  for (const u32 column : combination) evidence -= columns_[column].leftover;
  return evidence;
}

Grouping SampledColumns::grouping_of(CrossInput input) const {
  const Schema::State& state = data_.schema.state();
  const CrossCoder coder(state);
  // Ids are folded into a range that the sample could fill.
  Grouping grouping{{}, std::min<u64>(state.range_of(input) + 1, kMostSampledRows)};
  grouping.group_of.reserve(rows_.size());
  for (const u64 row : rows_) {
    grouping.group_of.push_back(coder.value(input, data_.train.ids, data_.train.numbers, row) %
                                grouping.groups);
  }
  return grouping;
}

Grouping SampledColumns::grouping_of(const Combination& combination) const {
  Grouping all = columns_[combination[0]].grouping;
  for (const u32 column : std::span(combination).subspan(1))
    all = crossed(all, columns_[column].grouping);
  return all;
}

std::string SampledColumns::name_of(const Combination& combination) const {
  std::string name;
  for (const u32 column : combination) name += (name.empty() ? "" : "*") + columns_[column].name;
  return name;
}

bool SampledColumns::is_all_numeric(const Combination& combination) const {
  return std::ranges::all_of(combination, [&](u32 column) { return columns_[column].is_numeric; });
}

bool SampledColumns::has_bins(const Combination& combination) const {
  return std::ranges::any_of(combination, [&](u32 column) { return columns_[column].is_binned; });
}

std::vector<SampledColumns::Combination> SampledColumns::new_extensions(const Combination& base) {
  std::vector<Combination> extensions;
  for (u32 column = 0; column < columns_.size(); ++column) {
    if (std::ranges::count(base, column) > 0) continue;
    Combination extended = base;
    extended.insert(std::ranges::lower_bound(extended, column), column);
    if (std::ranges::count(proposed_, extended) > 0) continue;
    proposed_.push_back(extended);
    extensions.push_back(std::move(extended));
  }
  return extensions;
}

}  // namespace weft
