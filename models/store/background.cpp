#include "weft/models/store/background.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "weft/data/schema_state.h"
#include "weft/models/shuffle.h"
#include "weft/models/step/dataset_arrays.h"
#include "weft/support/fail.h"
#include "weft/support/json.h"

namespace weft {
// These names are the stored format.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DatasetArrays, rows, ids, numbers, bag_offsets, bag_ids)

namespace {

constexpr u64 kBackgroundRows = 16;
constexpr u64 kLongestBackgroundBag = 1024;
constexpr u64 kSampledRows = 512;

float first_target(const Dataset& train, u64 row) {
  const float target = train.targets[row * (train.targets.size() / train.rows)];
  return std::isnan(target) ? 0 : target;
}

/// A few terms from each of the rows, in the table's order, so that a model holds nobody's text.
std::vector<u32> blended_text(const Bags& bags, std::span<const u64> rows) {
  std::vector<u32> terms;
  u64 seen = 0;
  for (const u64 row : rows) {
    const std::span<const u32> bag = bag_of(bags, row);
    for (const u32 term : bag.first(std::min<u64>(bag.size(), kLongestBackgroundBag))) {
      if (mix64(++seen) % rows.size() == 0) terms.push_back(term);
    }
  }
  std::ranges::sort(terms);
  return terms;
}

/// For each column, the training row that each background row takes it from.
class ColumnDraws {
 public:
  ColumnDraws(u64 columns, u64 rows) : sample_(std::min(rows, kSampledRows)), chosen_(columns) {
    for (u64 i = 0; i < sample_.size(); ++i)
      sample_[i] = i * rows / sample_.size() + mix64(i) % (rows / sample_.size());
  }

  /// The first call for a column settles its rows: evenly spaced among the sample, by `key`.
  const std::vector<u64>& of(u32 column, FunctionRef<double(u64 row)> key) {
    std::vector<u64>& chosen = chosen_[column];
    if (!chosen.empty()) return chosen;
    std::vector<std::pair<double, u64>> sorted;
    sorted.reserve(sample_.size());
    for (const u64 row : sample_) sorted.emplace_back(key(row), row);
    std::ranges::sort(sorted);
    chosen.resize(kBackgroundRows);
    Shuffle(kBackgroundRows, 0, column).fill(0, chosen);
    for (u64& place : chosen)
      place = sorted[(2 * place + 1) * sorted.size() / (2 * kBackgroundRows)].second;
    return chosen;
  }

  /// For each background row, some training rows whose targets are alike.
  std::vector<std::vector<u64>> alike_by_target(u32 column, const Dataset& train) const {
    std::vector<u64> sorted = sample_;
    std::ranges::stable_sort(sorted, {}, [&](u64 row) { return first_target(train, row); });
    std::vector<u64> places(kBackgroundRows);
    Shuffle(kBackgroundRows, 0, column).fill(0, places);
    std::vector<std::vector<u64>> groups;
    for (const u64 place : places) {
      std::vector<u64>& group = groups.emplace_back();
      for (u64 i = 0; i < kSampledRows / kBackgroundRows; ++i)
        group.push_back(sorted[(place * sorted.size() / kBackgroundRows + i) % sorted.size()]);
    }
    return groups;
  }

  /// For ids, which have no order: by their mean target, so that the effects of those drawn cancel.
  const std::vector<u64>& of_ids(u32 column, const Dataset& train, u64 slot) {
    const auto id = [&](u64 row) {
      return train.ids[row * (train.ids.size() / train.rows) + slot];
    };
    std::map<u32, std::pair<double, double>> sums;
    for (const u64 row : sample_) {
      auto& [sum, count] = sums[id(row)];
      sum += first_target(train, row);
      ++count;
    }
    return of(column, [&](u64 row) { return sums[id(row)].first / sums[id(row)].second; });
  }

 private:
  std::vector<u64> sample_;
  std::vector<std::vector<u64>> chosen_;
};

}  // namespace

Dataset draw_background(const Schema& schema, const Dataset& train) {
  const Schema::State& state = schema.state();
  const u64 ids = train.ids.size() / train.rows;
  const u64 numbers = train.numbers.size() / train.rows;
  DatasetArrays arrays{kBackgroundRows, std::vector<u32>(kBackgroundRows * ids),
                       std::vector<float>(kBackgroundRows * numbers)};
  ColumnDraws draws(state.columns.size(), train.rows);
  const auto copy = [](const std::vector<u64>& rows, const auto& from, u64 width, u64 index,
                       auto& to) {
    for (u64 i = 0; i < rows.size(); ++i) to[i * width + index] = from[rows[i] * width + index];
  };
  for (u64 index = 0; index < state.numbers.size(); ++index) {
    const auto value = [&](u64 row) { return train.numbers[row * numbers + index]; };
    copy(draws.of(state.numbers[index].column, value), train.numbers, numbers, index,
         arrays.numbers);
  }
  u64 slot = 0;
  for (const SchemaField& field : state.fields) {
    if (field.pooling == Pooling::none) {
      if (field.cross.empty())
        copy(draws.of_ids(field.column, train, slot), train.ids, ids, slot, arrays.ids);
      ++slot;
      continue;
    }
    const std::size_t index = arrays.bag_ids.size();
    if (state.has_terms(field)) {
      for (const std::vector<u64>& rows : draws.alike_by_target(field.column, train))
        arrays.add_bag(index, blended_text(train.bags[index], rows));
      continue;
    }
    const auto length = [&](u64 row) { return bag_of(train.bags[index], row).size(); };
    for (const u64 row : draws.of(field.column, length))
      arrays.add_bag(
          index,
          bag_of(train.bags[index], row).first(std::min(length(row), kLongestBackgroundBag)));
  }
  return arrays.release();
}

std::string background_json(const Dataset& rows) {
  DatasetArrays arrays{
      rows.rows, {rows.ids.begin(), rows.ids.end()}, {rows.numbers.begin(), rows.numbers.end()}};
  for (const Bags& bags : rows.bags) {
    arrays.bag_offsets.emplace_back(bags.offsets.begin(), bags.offsets.end());
    arrays.bag_ids.emplace_back(bags.ids.begin(), bags.ids.end());
  }
  return nlohmann::json(arrays).dump();
}

Dataset background_from_json(std::string_view json, const Schema& schema) {
  auto arrays = nlohmann::json::parse(json).get<DatasetArrays>();
  const auto check = [](bool fits) { require(fits, "its background rows do not fit its schema"); };
  const IdShape& shape = schema.shape().ids;
  const auto singles =
      static_cast<u64>(std::ranges::count(shape.fields, Pooling::none, &IdField::pooling));
  const u64 rows = arrays.rows;
  check(rows >= 1 && rows <= 1024 && arrays.ids.size() == rows * singles &&
        arrays.numbers.size() == rows * schema.shape().numbers &&
        arrays.bag_ids.size() == shape.fields.size() - singles &&
        arrays.bag_offsets.size() == arrays.bag_ids.size() &&
        std::ranges::all_of(arrays.numbers, [](float x) { return std::abs(x) <= 1; }));
  u64 slot = 0;
  u64 bag = 0;
  for (const IdField& field : shape.fields) {
    const u64 limit = shape.table_rows[field.table];
    if (field.pooling == Pooling::none) {
      for (u64 row = 0; row < rows; ++row) check(arrays.ids[row * singles + slot] < limit);
      ++slot;
      continue;
    }
    const std::vector<u64>& offsets = arrays.bag_offsets[bag];
    const std::vector<u32>& ids = arrays.bag_ids[bag++];
    check(offsets.size() == rows + 1 && std::ranges::is_sorted(offsets) &&
          offsets.back() == ids.size() &&
          std::ranges::all_of(ids, [&](u32 id) { return id < limit; }));
  }
  return arrays.release();
}

}  // namespace weft
