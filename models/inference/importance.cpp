#include "weft/models/inference/importance.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "weft/models/inference/held_rows.h"
#include "weft/models/inference/row_batches.h"
#include "weft/models/shuffle.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft {
namespace {

using ColumnIndices = std::vector<u64>;

/// The metric on these rows when the columns are permuted together.
double permuted_objective(const Model& model, const Dataset& rows, std::span<const u64> columns,
                          const Shuffle& shuffle) {
  std::vector<char> swapped(model.schema().state().columns.size());
  for (const u64 column : columns) swapped[column] = 1;
  std::vector<u64> order(rows.rows);
  shuffle.fill(0, order);
  HeldRows mixed(model.schema());
  for (u64 row = 0; row < rows.rows; ++row)
    mixed.add_mixed({rows, row}, {rows, order[row]}, swapped);
  mixed.derive(model.device().threads());
  return score_rows(model, mixed.view()).objective();
}

ColumnIndices all_columns(const Model& model) {
  ColumnIndices columns(model.schema().state().columns.size());
  std::iota(columns.begin(), columns.end(), 0);
  return columns;
}

/// Cuts the columns into twice `count` groups, and keeps the half whose permutation costs most.
ColumnIndices stronger_half(const Model& model, const Dataset& rows, const ColumnIndices& columns,
                            u64 count) {
  std::vector<std::pair<double, std::span<const u64>>> groups;
  for (u64 group = 0; group < 2 * count; ++group) {
    const u64 first = group * columns.size() / (2 * count);
    const auto own =
        std::span(columns).subspan(first, (group + 1) * columns.size() / (2 * count) - first);
    const double objective = permuted_objective(model, rows, own, Shuffle(rows.rows, 0, 0));
    groups.emplace_back(std::isnan(objective) ? 0 : objective, own);
  }
  std::ranges::stable_sort(groups, std::greater(), [](const auto& group) { return group.first; });
  ColumnIndices kept;
  for (const auto& [objective, own] : std::span(groups).first(count))
    kept.insert(kept.end(), own.begin(), own.end());
  return kept;
}

Importances importances_of(const Model& model, const Dataset& rows, const ColumnIndices& columns,
                           const ImportanceOptions& options) {
  const Metrics whole = score_rows(model, rows);
  Importances result{whole.objective_name(), rows.rows};
  const auto repeats = static_cast<double>(options.repeats);
  std::vector<double> rises(options.repeats);
  for (const u64& column : columns) {
    for (u64 repeat = 0; repeat < options.repeats; ++repeat) {
      const Shuffle shuffle(rows.rows, options.seed, repeat);
      rises[repeat] = permuted_objective(model, rows, {&column, 1}, shuffle) - whole.objective();
    }
    const double mean = std::accumulate(rises.begin(), rises.end(), 0.0) / repeats;
    double squares = 0;
    for (const double rise : rises) squares += (rise - mean) * (rise - mean);
    result.columns.push_back(
        {model.schema().state().columns[column].name, mean, std::sqrt(squares / repeats)});
  }
  std::ranges::stable_sort(result.columns, std::greater(), &ColumnImportance::importance);
  return result;
}

}  // namespace

Importances leading_importances(const Model& model, const Dataset& rows, u64 count, u64 repeats) {
  constexpr u64 kLeastScreeningRows = 200;
  ColumnIndices columns = all_columns(model);
  const u64 rounds = std::max<u64>(std::bit_width(columns.size() / (2 * count)), 1);
  RowSample sample(model.schema(), std::max(rows.rows / (2 * rounds), kLeastScreeningRows), 0);
  sample.offer(rows);
  while (columns.size() >= 2 * count) columns = stronger_half(model, sample.rows(), columns, count);
  return importances_of(model, rows, columns, {.repeats = repeats});
}

std::vector<double> prediction_changes(const Model& model) {
  constexpr u64 kPassesOverAll = 1024;
  const Schema::State& state = model.schema().state();
  Threads& threads = model.device().threads();
  require(model.description().background.rows > 0,
          "the model is of an early release, and has no background rows to permute");
  const Dataset rows = with_derived_inputs(model.description().background, state, threads);
  const std::vector<double> whole = model.predict(rows);
  // In units of the target's deviation, so that several targets count alike.
  std::vector<double> units;
  for (const Target& target : state.targets)
    units.insert(units.end(), target.predictions(), target.classes.empty() ? target.scale : 1);

  const u64 shifts = std::clamp<u64>(kPassesOverAll / state.columns.size(), 1, rows.rows);
  std::vector<double> changes(state.columns.size());
  for (u64 column = 0; column < changes.size(); ++column) {
    std::vector<char> swapped(changes.size());
    swapped[column] = 1;
    HeldRows mixed(model.schema());
    for (u64 i = 0; i < shifts * rows.rows; ++i)
      mixed.add_mixed({rows, i % rows.rows}, {rows, (i + 1 + i / rows.rows) % rows.rows}, swapped);
    mixed.derive(threads);
    const std::vector<double> changed = model.predict(mixed.view());
    for (u64 i = 0; i < changed.size(); ++i)
      changes[column] += std::abs(changed[i] - whole[i % whole.size()]) / units[i % units.size()];
  }
  const double total = std::accumulate(changes.begin(), changes.end(), 0.0);
  for (double& change : changes) change = total > 0 ? change / total : 0;
  return changes;
}

Importances importance(const Model& model, const Source& source, const ImportanceOptions& options) {
  require(options.rows >= 2, "--rows must be at least 2, not {}", options.rows);
  require(options.repeats >= 1 && options.repeats <= 10000,
          "--repeats must be from 1 to 10000, not {}", options.repeats);
  RowSample sample(model.schema(), options.rows, options.seed);
  EncodeSummary input =
      encode_chunks(source, model.schema(), {.with_targets = true}, model.device().threads(),
                    [&](const EncodedChunk& chunk) { sample.offer(chunk.data); });
  if (input.rows < 2) {
    fail(ErrorCode::bad_input,
         "permuting a column needs two rows with a target, and the data has {}",
         counted(input.rows, "such row"));
  }
  Importances result = importances_of(model, sample.rows(), all_columns(model), options);
  result.input = with_notice(model.device(), std::move(input));
  return result;
}

}  // namespace weft
