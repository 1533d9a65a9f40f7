#include "weft/models/training/earlier_model.h"

#include <algorithm>
#include <map>

#include "weft/data/encode/growth.h"
#include "weft/data/encode/id_usage.h"
#include "weft/models/tuning/defaults.h"
#include "weft/models/tuning/option_rules.h"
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

void fill_matrix(Device& device, const NamedMatrix& matrix,
                 FunctionRef<float(u64 row, u64 column)> value) {
  matrix.for_pieces([&](const Tensor& piece, u64 first, float* host) {
    matrix.pick_held(first, {host, piece.size()}, [&](u64 element, std::span<float> values) {
      for (float& one : values) {
        one = value(element / matrix.columns, element % matrix.columns);
        ++element;
      }
    });
    matrix.write(device, first, {host, piece.size()});
  });
}

}  // namespace

EarlierModel::EarlierModel(const std::string& path)
    : model_(Model::load(path, open_device("cpu", {.threads = 1}))) {}

TrainOptions EarlierModel::options_under(const TrainOptions& given) const {
  TrainOptions stored = with_defaults_before_presets(description().options);
  stored.ensemble = description().members.size();
  TrainOptions options = options_from(stored, given);
  // At the rates that a first training may use, one day's ids learn their noise.
  constexpr double kMostAdagradRate = 0.05;
  if (!given.table_lr && options.table_lr && is_adagrad(options.table_optimizer))
    options.table_lr = std::min(*options.table_lr, kMostAdagradRate);
  return options;
}

void EarlierModel::copy_weights(Device& device, const Schema& grown, const Network& network,
                                const Weights& weights, u64 member) const {
  const std::map<std::string, u32> tables = tables_by_matrix(network, "");
  for (const NamedMatrix& matrix : weights.matrices(network)) {
    const std::vector<float> old = model_.matrix(matrix.name, member);
    const auto table = tables.find(matrix.name);
    const std::vector<u32> rows =
        table == tables.end() ? std::vector<u32>()
                              : rows_before(model_.schema().state(), grown.state(), table->second);
    fill_matrix(device, matrix, [&](u64 row, u64 column) {
      return old.at((rows.empty() ? row : rows[row]) * matrix.columns + column);
    });
  }
}

std::vector<float> EarlierModel::counts_of(u32 table) const {
  const Schema::State& state = model_.schema().state();
  const u64 rows = state.tables[table].rows;
  const bool is_ranked = state.tables[table].kind == SchemaTable::Kind::ids;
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
  if (!is_adagrad(options.table_optimizer)) return;
  // A sample's gradient is about a half, as a coin's error is, over the batch size.
  constexpr float kSquareOfSample = 0.25F;
  const auto batch_size = static_cast<float>(options.batch_size.value_or(1));
  const std::map<std::string, u32> tables = tables_by_matrix(network, "first.");
  for (const NamedMatrix& matrix : trainer.state()) {
    const auto table = tables.find(matrix.name);
    if (table == tables.end()) continue;
    const std::vector<float> counts = counts_of(table->second);
    const std::vector<u32> rows =
        rows_before(model_.schema().state(), grown.state(), table->second);
    fill_matrix(device, matrix, [&](u64 row, u64) {
      return kSquareOfSample * counts[rows[row]] / (batch_size * batch_size);
    });
  }
}

}  // namespace weft
