#include "weft/models/training/earlier_model.h"

#include <algorithm>
#include <map>

#include "weft/data/encode/growth.h"
#include "weft/data/encode/id_usage.h"
#include "weft/models/store/checkpoint.h"
#include "weft/models/training/grown_network.h"
#include "weft/models/training/rehearsal.h"
#include "weft/models/tuning/defaults.h"
#include "weft/models/tuning/option_rules.h"
#include "weft/models/tuning/settings.h"
#include "weft/runtime/registry.h"

namespace weft {
namespace {

bool is_adagrad(std::optional<OptimizerKind> kind) {
  return kind == OptimizerKind::adagrad || kind == OptimizerKind::rowwise_adagrad;
}

/// The index of each table, by the name of its matrix in each set.
std::map<std::string, u32> tables_by_matrix(const Network& network, const std::string& prefix) {
  std::map<std::string, u32> tables;
  for (const Network::TableSetInfo& set : network.table_sets()) {
    for (u32 table = 0; table < set.shapes.size(); ++table)
      tables[prefix + set.name + "." + network.table_names()[table]] = table;
  }
  return tables;
}

/// Before version 4 of the schema, a warm start added no inputs and rehearsed nothing.
bool resumes_older_run(const TrainOptions& options) {
  return !options.resume.empty() &&
         Checkpoint(options.resume, /*ranks=*/false).schema().value().state().version < 4;
}

void fill_matrix(Device& device, const NamedMatrix& matrix,
                 FunctionRef<float(u64 row, u64 column)> value) {
  matrix.change_rows(device, [&](u64 row, std::span<float> values) {
    for (u64 column = 0; column < values.size(); ++column) values[column] = value(row, column);
  });
}

}  // namespace

EarlierModel::EarlierModel(const TrainOptions& options)
    : model_(Model::load(options.from, open_device("cpu", {.threads = 1}))),
      resumes_older_run_(resumes_older_run(options)) {}

TrainOptions EarlierModel::options_under(const TrainOptions& given) const {
  TrainOptions stored = with_defaults_before_presets(description().options);
  stored.ensemble = description().members.size();
  return options_from(stored, given);
}

LoadOptions::Growth EarlierModel::growth_under(const TrainOptions& options) const {
  // Layers of the user's own may depend on the number of inputs and outputs.
  const bool is_built_in = description().architecture.layers.empty();
  return {description().train_rows, options.forget_after.value_or(0),
          is_built_in && !resumes_older_run_, is_built_in};
}

void EarlierModel::copy_weights(Device& device, const Schema& grown, const Network& network,
                                const Weights& weights, u64 member) const {
  const std::map<std::string, u32> tables = tables_by_matrix(network, "");
  const GrownNetwork origins(model_.schema(), grown, network);
  std::map<std::string, u64> old_widths;
  for (const NamedMatrix& matrix : model_.members().at(member).matrices(model_.network()))
    old_widths[matrix.name] = matrix.columns;
  for (const NamedMatrix& matrix : weights.matrices(network)) {
    // With one output, a factorisation machine sums its pairs and has no layer for that.
    const bool is_sum = !old_widths.contains(matrix.name);
    const u64 width = is_sum ? 1 : old_widths.at(matrix.name);
    const std::vector<float> old =
        is_sum ? std::vector<float>(matrix.rows, matrix.name.ends_with(".bias") ? 0 : 1)
               : model_.matrix(matrix.name, member);
    const auto table = tables.find(matrix.name);
    const std::vector<u32> rows =
        table == tables.end() ? origins.input_origins(matrix.name)
                              : rows_before(model_.schema().state(), grown.state(), table->second);
    const GrownNetwork::Origins& columns = origins.column_origins(matrix.name);
    fill_matrix(device, matrix, [&](u64 row, u64 column) {
      if (!rows.empty()) row = rows[row];
      if (width != matrix.columns) column = columns.at(column);
      const bool is_new = row == GrownNetwork::kNew || column == GrownNetwork::kNew;
      return is_new ? 0 : old.at(row * width + column);
    });
  }
}

Dataset EarlierModel::rows_to_train_on(const TrainingData& data, const Architecture& grown,
                                       Threads& threads) const {
  if (resumes_older_run_) return data.train;
  const std::shared_ptr<Device> host = open_device("cpu", {.threads = threads.count()});
  const Network network = network_for(grown, data.schema);
  std::vector<Weights> members;
  for (u64 member = 0; member < description().members.size(); ++member)
    copy_weights(*host, data.schema, network, members.emplace_back(*host, network), member);
  const Model start(
      host, {.schema = data.schema, .architecture = grown, .members = description().members},
      members);
  return with_rehearsal(model_.schema(), start, data.train, threads);
}

std::vector<float> EarlierModel::counts_of(u32 table) const {
  const Schema::State& state = model_.schema().state();
  const u64 rows = state.tables[table].rows;
  const bool is_ranked = state.tables[table].has_vocabulary();
  std::vector<float> counts(rows);
  for (const SchemaField& field : state.fields) {
    if (field.table != table || rows < 2) continue;
    const IdUsage usage = field.usage.value_or(IdUsage());
    const double lookups = usage.ids_in_row * static_cast<double>(description().train_rows);
    for (const auto& [first, count, share] : zipf_octaves(rows - 1, is_ranked ? usage.skew : 0)) {
      for (u64 rank = first; rank < first + count; ++rank)
        counts[1 + rank] += static_cast<float>(lookups * share / static_cast<double>(count));
    }
  }
  return counts;
}

void EarlierModel::prime_optimizer(Device& device, const Schema& grown, const TrainOptions& options,
                                   const Network& network, const Trainer& trainer) const {
  // A new class needs features that the old vectors lack.
  if (!is_adagrad(options.table_optimizer) || outputs_for(grown) > outputs_for(model_.schema()))
    return;
  // A step then moves an id of n earlier rows by 1 / n of a row's error, as it would move their
  // mean. The out-of-vocabulary row counts as many as there are ids, since each was once new.
  const auto batch_size = static_cast<float>(options.batch_size.value_or(1));
  const std::map<std::string, u32> tables = tables_by_matrix(network, "first.");
  for (const NamedMatrix& matrix : trainer.state()) {
    const auto table = tables.find(matrix.name);
    if (table == tables.end()) continue;
    const std::vector<float> counts = counts_of(table->second);
    const std::vector<u32> rows =
        rows_before(model_.schema().state(), grown.state(), table->second);
    fill_matrix(device, matrix, [&](u64 row, u64) {
      const float count = row == Schema::kReservedRow ? counts.size() : counts[rows[row]];
      return count * (count + 2) / (batch_size * batch_size);
    });
  }
}

}  // namespace weft
