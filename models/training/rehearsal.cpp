#include "weft/models/training/rehearsal.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "weft/data/encode/cell_codes.h"
#include "weft/data/encode/derived_inputs.h"
#include "weft/data/encode/growth.h"
#include "weft/data/encode/row_subsets.h"
#include "weft/models/inference/row_batches.h"
#include "weft/models/layers/target_objective.h"
#include "weft/runtime/random.h"

namespace weft {
namespace {

/// Gives each row one of the column's old knots, which span its earlier values, or a
/// date between two of them.
void draw_old_values(const Schema::State& before, const Schema::State& state, u32 column,
                     const OpenRows& rows) {
  std::vector<float> knots;
  for (const SchemaNumber& number : before.numbers) {
    if (number.column == column)
      knots.insert(knots.end(), number.knots.begin(), number.knots.end());
  }
  const Random random = Random(0).stream(column);
  const SchemaColumn& about = state.columns[column];
  std::ranges::sort(knots);
  const auto value_in = [&](u64 row) {
    const u64 knot = random.bits(row) % knots.size();
    if (about.type != CellType::date || knot == 0) return knots[knot];
    return std::lerp(knots[knot - 1], knots[knot], random.stream(1).uniform(row));
  };
  for (u64 index = 0; index < state.numbers.size(); ++index) {
    const SchemaNumber& number = state.numbers[index];
    for (u64 row = 0; number.column == column && row < rows.data.rows; ++row)
      rows.numbers[row * state.number_count() + index] = through_knots(number.knots, value_in(row));
  }
  const CrossCoder coder(state);
  for (u32 index = 0; index < state.fields.size(); ++index) {
    const SchemaField& field = state.fields[index];
    if (field.column != column || state.tables[field.table].kind != SchemaTable::Kind::values ||
        state.tells_range(field) || field.part == ValuePart::hour)
      continue;
    for (u64 row = 0; row < rows.data.rows; ++row) {
      float value = value_in(row);
      if (field.part != ValuePart::whole)
        value = date_part((value + about.first_day) * 86400, field.part);
      rows.ids[row * coder.single_ids() + coder.slot(index)] = row_of_value(state, field, value);
    }
  }
}

/// Puts new ids out of vocabulary, as the earlier model met them. Returns the rows that had any.
std::vector<u64> hide_new_ids(const Schema::State& before, const Schema::State& state,
                              const OpenRows& rows) {
  std::vector<bool> has_new(rows.data.rows);
  const CrossCoder coder(state);
  for (u32 index = 0; index < state.fields.size(); ++index) {
    const SchemaField& field = state.fields[index];
    if (field.pooling != Pooling::none || state.tables[field.table].kind != SchemaTable::Kind::ids)
      continue;
    const std::vector<u32> old_rows = rows_before(before, state, field.table);
    for (u64 row = 0; row < rows.data.rows; ++row) {
      u32& id = rows.ids[row * coder.single_ids() + coder.slot(index)];
      if (id == Schema::kReservedRow || old_rows[id] != Schema::kReservedRow) continue;
      id = Schema::kReservedRow;
      has_new[row] = true;
    }
  }
  std::vector<u64> changed;
  for (u64 row = 0; row < has_new.size(); ++row) {
    if (has_new[row]) changed.push_back(row);
  }
  return changed;
}

/// Draws among the classes that the target had, or among its quantiles.
void draw_target(const Target& old, std::span<const double> predicted, const Random& random,
                 float* values) {
  if (old.task == Task::regression) {
    *values = static_cast<float>(predicted[random.bits(0) % predicted.size()]);
    return;
  }
  const auto chances = predicted.first(old.classes.size());
  if (old.task == Task::multilabel) {
    for (u64 label = 0; label < chances.size(); ++label)
      values[label] = random.uniform(label) < chances[label] ? 1 : 0;
    return;
  }
  double left = random.uniform(0) * std::accumulate(chances.begin(), chances.end(), 0.0);
  u64 drawn = 0;
  while (drawn + 1 < chances.size() && (left -= chances[drawn]) >= 0) ++drawn;
  *values = static_cast<float>(drawn);
}

/// Copies of `rows` with the targets that `start` predicts for `as_before`, the same rows as the
/// earlier model would have encoded them. A share of them keep their own.
Dataset with_predicted_targets(const Schema& before, const Model& start, const Dataset& as_before,
                               Dataset rows, float own_share) {
  const TargetObjective& objective = target_objective(start.network());
  const u64 width = objective.prediction_width();
  const u64 values = start.schema().shape().targets;
  const auto storage = std::make_shared<std::pair<std::vector<float>, std::shared_ptr<const void>>>(
      std::vector<float>(rows.targets.size()), rows.storage);
  for_each_batch(start, as_before, [&](const Dataset& batch, u64 first) {
    std::vector<double> predictions = start.predict(batch);
    objective.from_target_units(predictions);
    for (u64 row = first; row < first + batch.rows; ++row) {
      float* const targets = &storage->first[row * values];
      if (Random(row).uniform(0) < own_share) {
        std::copy_n(&rows.targets[row * values], values, targets);
        continue;
      }
      const auto predicted = std::span(predictions).subspan((row - first) * width, width);
      for (u64 index = 0; index < objective.heads().size(); ++index) {
        const TargetObjective::Head& head = objective.heads()[index];
        draw_target(before.targets()[index], head.predictions_in(predicted),
                    Random(row).stream(index), targets + head.first_value);
      }
    }
  });
  rows.targets = storage->first;
  rows.storage = storage;
  return rows;
}

}  // namespace

Dataset with_rehearsal(const Schema& before, const Model& start, const Dataset& today,
                       Threads& threads) {
  const Schema& schema = start.schema();
  // The earlier target encodings, since today's hold the rows' own targets.
  Schema::State earlier = schema.state();
  earlier.encodings = before.state().encodings;
  TrainingData all{schema, today};
  const OpenRows rows(today, earlier, threads);
  if (const std::vector<u64> with_new = hide_new_ids(before.state(), earlier, rows);
      !with_new.empty()) {
    // A day's new ids are few, so their rows correct the model's guess and do not replace it.
    constexpr float kShareOfOwnTargets = 0.3F;
    const Dataset unseen = with_derived_inputs(subset_of(rows.data, with_new), earlier, threads);
    all.validation = with_predicted_targets(before, start, unseen, unseen, kShareOfOwnTargets);
    all = with_all_rows_training(all);
  }
  const std::vector<u32> extended = extended_columns(before, schema);
  if (extended.empty()) return all.train;
  for (const u32 column : extended) draw_old_values(before.state(), earlier, column, rows);
  all.validation =
      with_predicted_targets(before, start, with_derived_inputs(rows.data, earlier, threads),
                             with_derived_inputs(rows.data, schema.state(), threads), 0);
  return with_all_rows_training(all).train;
}

}  // namespace weft
