#include "weft/data/infer/cross_inputs.h"

#include <fmt/format.h>

#include <algorithm>

#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft {
namespace {

constexpr u64 kMostCrossBuckets = u64{1} << 20;

std::optional<CrossInput> finely_binned(const Schema::State& state, const std::string& name) {
  const size_t slash = name.rfind('/');
  const u64 bins = parse_count(name.substr(slash + 1)).value_or(0);
  if (slash == std::string::npos || bins < 2 || bins > CrossInput::kMostBins) return std::nullopt;
  for (u32 index = 0; index < state.numbers.size(); ++index) {
    const SchemaColumn& column = state.columns[state.numbers[index].column];
    if (column.name == name.substr(0, slash) && column.type != CellType::vector)
      return CrossInput{true, index, static_cast<u32>(bins)};
  }
  return std::nullopt;
}

}  // namespace

u64 cross_buckets_for(u64 rows) { return std::clamp<u64>(2 * rows, 1024, kMostCrossBuckets); }

std::vector<Crossable> crossables_of(const Schema::State& state) {
  std::vector<Crossable> all;
  std::vector<bool> is_listed(state.columns.size());
  // The table of such a column has only its spikes.
  std::vector<bool> has_many_values(state.columns.size());
  for (auto number = state.numbers.rbegin(); number != state.numbers.rend(); ++number) {
    has_many_values[number->column] =
        state.rules >= ReadingRules::schema4 && number->knots.size() > kFewValues;
  }
  for (u32 index = 0; index < state.fields.size(); ++index) {
    const SchemaField& field = state.fields[index];
    const SchemaTable& table = state.tables[field.table];
    if (field.pooling != Pooling::none || !field.cross.empty()) continue;
    if (field.part != ValuePart::whole) {
      all.push_back({table.name, {false, index}});
    } else if (table.kind != SchemaTable::Kind::values ||
               (!table.values.empty() && table.values.size() <= kFewValues &&
                !has_many_values[field.column])) {
      all.push_back({state.columns[field.column].name, {false, index}});
      is_listed[field.column] = true;
    }
  }
  for (u32 index = 0; index < state.numbers.size(); ++index) {
    const u32 column = state.numbers[index].column;
    const bool is_unused_time =
        state.columns[column].type == CellType::date && state.numbers[index].knots.empty();
    if (!is_listed[column] && !is_unused_time && state.columns[column].type != CellType::vector)
      all.push_back({state.columns[column].name, {true, index}});
  }
  return all;
}

std::vector<CrossInput> inputs_named(const Schema::State& state,
                                     const std::vector<std::string>& names, std::string_view flag) {
  const std::vector<Crossable> crossables = crossables_of(state);
  std::vector<CrossInput> inputs;
  for (const std::string& name : names) {
    const auto found = std::ranges::find(crossables, name, &Crossable::name);
    if (const auto binned = found == crossables.end() ? finely_binned(state, name) : std::nullopt) {
      inputs.push_back(*binned);
      continue;
    }
    require(found != crossables.end(),
            "{} cannot use {}: it must be a column with one value in each row, or a part of "
            "a date that varies",
            flag, shown(name));
    inputs.push_back(found->input);
  }
  return inputs;
}

void add_named_cross(Schema::State& state, const CrossRole& cross, u64 rows) {
  const std::vector<CrossInput> inputs = inputs_named(state, cross.inputs, "--cross");
  const u64 buckets = cross.hash_buckets > 0 ? cross.hash_buckets : cross_buckets_for(rows);
  state.fields.push_back({.table = static_cast<u32>(state.tables.size()), .cross = inputs});
  state.tables.push_back({cross.name, SchemaTable::Kind::cross,
                          1 + std::clamp<u64>(state.combinations(inputs), 1, buckets)});
}

std::string binned_inputs(const Schema::State& state, std::span<const SchemaField> fields) {
  std::vector<std::string> phrases;
  for (const SchemaField& field : fields) {
    for (const CrossInput input : field.cross) {
      if (!input.is_number) continue;
      const SchemaColumn& column = state.columns[state.numbers[input.index].column];
      std::string phrase = fmt::format("{} is cut into {} {}", column.name, CrossInput::kBins,
                                       column.type == CellType::date ? "periods of time" : "bins");
      if (std::ranges::find(phrases, phrase) == phrases.end()) phrases.push_back(std::move(phrase));
    }
  }
  return phrases.empty() ? "" : fmt::format(" ({})", fmt::join(phrases, "; "));
}

}  // namespace weft
