#include "weft/ops/conformance/embedding_rig.h"

#include <algorithm>
#include <cmath>

namespace weft::conformance {
namespace {

IdBatch batch_for(Device& device, const Scenario& scenario) {
  IdShape shape{.fields = scenario.fields};
  for (const TableShape& table : scenario.tables) shape.table_rows.push_back(table.rows);
  const std::vector<u64> capacities(scenario.fields.size(),
                                    scenario.samples * scenario.longest_bag);
  return {device, std::move(shape), scenario.samples + scenario.spare_samples, capacities};
}

}  // namespace

EmbeddingRig::EmbeddingRig(Trial& trial, const Scenario& scenario)
    : trial_(&trial),
      scenario_(&scenario),
      batch_(batch_for(trial.device(), scenario)),
      tables_(trial.device(), scenario.tables, scenario.type, scenario.max_buffer_bytes),
      embedding_(trial.device(), batch_, tables_, scenario.options) {
  trial.begin(scenario.name, embedding_.width());
  trial.expect_that(
      scenario.max_buffer_bytes == 0 || tables_.parts().size() > scenario.tables.size(),
      "no table spans shards");
  randomise(tables_, -1);
}

void EmbeddingRig::draw(Draw how, bool grouped) {
  ids_.clear();
  bag_starts_.clear();
  bool empty_bags = how == Draw::few;
  for (u32 index = 0; index < scenario_->fields.size(); ++index) {
    const bool pooled = scenario_->fields[index].pooling != Pooling::none;
    const u64 rows = scenario_->tables[scenario_->fields[index].table].rows;
    std::vector<u32>& ids = ids_.emplace_back();
    std::vector<u32>& starts = bag_starts_.emplace_back(1, 0);
    for (u64 sample = 0; sample < scenario_->samples; ++sample) {
      u64 count = 1;
      if (pooled) count = empty_bags ? 0 : trial_->random_below(scenario_->longest_bag + 1);
      for (u64 i = 0; i < count; ++i) {
        const u64 coin = trial_->random_below(2);
        u64 row = trial_->random_below(rows);
        if (how == Draw::few) row = coin * (rows - 1);
        if (how == Draw::hot && coin == 1) row = rows / 2;
        ids.push_back(static_cast<u32>(row));
      }
      starts.push_back(static_cast<u32>(ids.size()));
    }
    std::copy(ids.begin(), ids.end(), batch_.ids(index));
    if (!pooled) continue;
    std::copy(starts.begin(), starts.end(), batch_.bag_offsets(index));
    empty_bags = false;
  }
  batch_.commit(scenario_->samples, grouped);
}

Matrix EmbeddingRig::read(const Tables& tables, u32 table) const {
  if (tables.shapes().empty()) return {};
  const TableShape& shape = tables.shapes()[table];
  std::vector<float> values(shape.rows * shape.width);
  tables.read(trial_->device(), table, 0, values);
  return trial_->receive(shape.rows, shape.width, values.data(), shape.width);
}

void EmbeddingRig::randomise(const Tables& tables, float low) const {
  for (u32 table = 0; table < tables.shapes().size(); ++table) {
    const TableShape& shape = tables.shapes()[table];
    const Matrix values = trial_->random(shape.rows, shape.width, low);
    tables.write(trial_->device(), table, 0,
                 std::vector<float>(values.values.begin(), values.values.end()));
  }
}

void EmbeddingRig::for_uses(u32 table, FunctionRef<void(u64, u64, u64, double)> visit) const {
  u64 column = 0;
  for (u32 index = 0; index < scenario_->fields.size(); ++index) {
    const IdField& field = scenario_->fields[index];
    const std::vector<u32>& starts = bag_starts_[index];
    for (u64 sample = 0; field.table == table && sample < scenario_->samples; ++sample) {
      const double count = starts[sample + 1] - starts[sample];
      const double divisor = field.pooling == Pooling::sqrtn ? std::sqrt(count) : count;
      for (u64 i = starts[sample]; i < starts[sample + 1]; ++i)
        visit(sample, column, ids_[index][i], is_scaled(field.pooling) ? 1 / divisor : 1);
    }
    if (scenario_->options.combine == Combine::concatenate) {
      column += scenario_->tables[field.table].width;
    }
  }
}

Matrix EmbeddingRig::lookup() const {
  Matrix output(scenario_->samples, embedding_.width());
  for (u32 table = 0; table < scenario_->tables.size(); ++table) {
    const Matrix values = read(tables_, table);
    for_uses(table, [&](u64 sample, u64 column, u64 row, double weight) {
      for (u64 j = 0; j < values.columns; ++j)
        output(sample, column + j) += weight * values(row, j);
    });
  }
  return output;
}

TableGradient EmbeddingRig::gradient(u32 table, const Matrix& output_gradient) const {
  const TableShape& shape = scenario_->tables[table];
  TableGradient gradient{Matrix(shape.rows, shape.width)};
  std::vector<u64> uses(shape.rows);
  for_uses(table, [&](u64 sample, u64 column, u64 row, double weight) {
    gradient.most_uses = std::max(gradient.most_uses, ++uses[row]);
    for (u64 j = 0; j < shape.width; ++j) {
      gradient.values(row, j) += weight * output_gradient(sample, column + j);
    }
  });
  for (u64 row = 0; row < shape.rows; ++row) {
    if (uses[row] > 0) gradient.used_rows.push_back(row);
  }
  return gradient;
}

void EmbeddingRig::expect_row_gradients(const Matrix& output_gradient, Tolerance term_size) {
  for (u32 table = 0; table < scenario_->tables.size(); ++table) {
    if (scenario_->tables[table].frozen) continue;
    const TableGradient whole = gradient(table, output_gradient);
    const u64 slots = whole.used_rows.size();
    const Matrix reference = tabulate(slots, whole.values.columns, [&](u64 slot, u64 j) {
      return whole.values(whole.used_rows[slot], j);
    });
    trial_->expect("row gradients of table " + std::to_string(table),
                   embedding_.row_gradients(table).slice_rows(0, slots), reference,
                   {term_size.limit, term_size.scale * for_sum(whole.most_uses).scale});
  }
}

}  // namespace weft::conformance
