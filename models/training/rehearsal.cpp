#include "weft/models/training/rehearsal.h"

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

/// Gives each row one of the column's old knots, which are quantiles of its earlier values.
void draw_old_values(const Schema::State& before, const Schema::State& state, u32 column,
                     const OpenRows& rows) {
  std::vector<float> knots;
  for (const SchemaNumber& number : before.numbers) {
    if (number.column == column)
      knots.insert(knots.end(), number.knots.begin(), number.knots.end());
  }
  const Random random = Random(0).stream(column);
  const auto value_in = [&](u64 row) { return knots[random.bits(row) % knots.size()]; };
  for (u64 index = 0; index < state.numbers.size(); ++index) {
    const SchemaNumber& number = state.numbers[index];
    for (u64 row = 0; number.column == column && row < rows.data.rows; ++row)
      rows.numbers[row * state.number_count() + index] = through_knots(number.knots, value_in(row));
  }
  const CrossCoder coder(state);
  for (u32 index = 0; index < state.fields.size(); ++index) {
    const SchemaField& field = state.fields[index];
    if (field.column != column || state.tables[field.table].kind != SchemaTable::Kind::values)
      continue;
    for (u64 row = 0; row < rows.data.rows; ++row)
      rows.ids[row * coder.single_ids() + coder.slot(index)] =
          row_of_value(state, field, value_in(row));
  }
}

/// The model knows nothing of new ids, and must not teach that they have no effect.
void hide_new_ids(const Schema::State& before, const Schema::State& state, const OpenRows& rows) {
  const CrossCoder coder(state);
  for (u32 index = 0; index < state.fields.size(); ++index) {
    const SchemaField& field = state.fields[index];
    if (field.pooling != Pooling::none || state.tables[field.table].kind != SchemaTable::Kind::ids)
      continue;
    const std::vector<u32> old_rows = rows_before(before, state, field.table);
    for (u64 row = 0; row < rows.data.rows; ++row) {
      u32& id = rows.ids[row * coder.single_ids() + coder.slot(index)];
      if (old_rows[id] == Schema::kReservedRow) id = Schema::kReservedRow;
    }
  }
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

}  // namespace

Dataset with_rehearsal(const Schema& before, const Model& start, const Dataset& today,
                       Threads& threads) {
  const Schema& schema = start.schema();
  const OpenRows rows(today, schema.state(), threads);
  for (const u32 column : extended_columns(before, schema))
    draw_old_values(before.state(), schema.state(), column, rows);
  hide_new_ids(before.state(), schema.state(), rows);
  TrainingData both{schema, today, with_derived_inputs(rows.data, schema.state(), threads)};

  const TargetObjective& objective = target_objective(start.network());
  const u64 width = objective.prediction_width();
  std::vector<float> targets(today.targets.size());
  for_each_batch(start, both.validation, [&](const Dataset& batch, u64 first) {
    std::vector<double> predictions = start.predict(batch);
    objective.from_target_units(predictions);
    for (u64 row = 0; row < batch.rows; ++row) {
      for (u64 index = 0; index < objective.heads().size(); ++index) {
        const TargetObjective::Head& head = objective.heads()[index];
        draw_target(before.targets()[index],
                    head.predictions_in(std::span(predictions).subspan(row * width, width)),
                    Random(first + row).stream(index),
                    &targets[(first + row) * schema.shape().targets + head.first_value]);
      }
    }
  });
  both.validation.targets = targets;
  return with_all_rows_training(both).train;
}

}  // namespace weft
