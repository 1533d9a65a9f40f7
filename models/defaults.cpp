#include "weft/models/defaults.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "weft/data/crosses.h"
#include "weft/models/cross_search.h"
#include "weft/models/option_values.h"

namespace weft {
namespace {

/// From here on a network overfits late, and time and memory matter more than regularisers.
constexpr u64 kManyRows = 500'000;

template <class T, class Value>
void set_if_empty(std::optional<T>& option, Value value) {
  if (!option) option = static_cast<T>(std::move(value));
}

/// To two digits, so that the config reads as a person would write it.
double rounded(double value) {
  const double scale = std::pow(10, 1 - std::floor(std::log10(value)));
  return std::round(value * scale) / scale;
}

bool is_adam(OptimizerKind kind) {
  return kind == OptimizerKind::adam || kind == OptimizerKind::adamw;
}

double dense_rate(OptimizerKind kind) {
  if (kind == OptimizerKind::sgd) return 0.05;
  return is_adam(kind) ? 0.003 : 0.02;
}

/// Every field adds to the output, so the more there are, the less each should move.
double table_rate(OptimizerKind kind, double fields, double batch_size) {
  if (kind == OptimizerKind::sgd)
    return rounded(std::min(batch_size / 200, 1.0) / std::sqrt(fields));
  return rounded((is_adam(kind) ? 0.01 : 0.15) / std::sqrt(fields));
}

void choose_sizes(TrainOptions& options) {
  const auto is_for_all = [](const std::string& entry) {
    return split_assignment(entry).name.empty();
  };
  if (std::ranges::none_of(options.embedding_size, is_for_all)) {
    options.embedding_size.insert(options.embedding_size.begin(), "16");
  }
  set_if_empty(options.hidden, std::vector<u64>{128, 64});
  set_if_empty(options.number_pieces, 16);
  set_if_empty(options.ensemble, 1);
}

void choose_optimizers(TrainOptions& options, const IdShape& ids) {
  const bool tables_named = options.table_optimizer || options.optimizer;
  set_if_empty(options.table_optimizer, options.optimizer.value_or(OptimizerKind::adagrad));
  set_if_empty(options.optimizer, OptimizerKind::adam);
  const OptimizerKind dense = options.optimizer.value();
  const OptimizerKind tables = options.table_optimizer.value();
  // A rate is only meaningful for the optimiser it was given for.
  if (options.lr && tables == dense) set_if_empty(options.table_lr, *options.lr);

  // Adagrad gives an id's first gradient a full step, which fits noise. With an epsilon the size of
  // one sample's gradient, an id moves as far as its evidence warrants. Whoever names both the
  // optimiser and its rate gets the textbook's.
  const auto batch_size = static_cast<double>(options.batch_size.value());
  const bool damped =
      !is_adam(tables) && tables != OptimizerKind::sgd && !(tables_named && options.table_lr);
  set_if_empty(options.table_epsilon, damped ? rounded(1 / batch_size) : 1e-8);
  const auto fields = static_cast<double>(std::max<std::size_t>(ids.fields.size(), 2));
  set_if_empty(options.table_lr, table_rate(tables, fields, batch_size));
  set_if_empty(options.lr, dense_rate(dense));
  set_if_empty(options.weight_decay, dense == OptimizerKind::adamw ? 0.01 : 0);
  set_if_empty(options.table_weight_decay, 0);
}

/// An epoch of a small file is only a few steps, so its limits are set in steps.
void choose_duration(TrainOptions& options, const TrainingData& data) {
  const u64 steps_in_epoch = ceil_div(data.train.rows, options.batch_size.value());
  const auto epochs_for = [&](u64 steps, u64 least) {
    return std::max(ceil_div(steps, steps_in_epoch), least);
  };
  set_if_empty(options.epochs,
               data.validation.rows > 0 ? epochs_for(5000, 100) : epochs_for(400, 3));
  set_if_empty(options.patience, epochs_for(200, data.train.rows < kManyRows ? 2 : 1));
}

u64 embedding_weights(const TrainOptions& options, const IdShape& ids) {
  u64 widest = 0;
  for (const std::string& entry : options.embedding_size)
    widest = std::max(widest, parse_whole("--embedding-size", split_assignment(entry).value));
  return widest * std::accumulate(ids.table_rows.begin(), ids.table_rows.end(), u64{0});
}

void choose_regularizers(TrainOptions& options, const TrainingData& data) {
  constexpr u64 kMostWeightsToCopy = u64{1} << 22;
  const bool many_rows = data.train.rows >= kManyRows;
  const bool many_weights =
      embedding_weights(options, data.schema.shape().ids) > kMostWeightsToCopy;
  set_if_empty(options.dropout, many_rows ? 0 : 0.1);
  set_if_empty(options.id_dropout, 0);
  set_if_empty(options.average, !many_rows ? 2 : many_weights ? 0 : 0.5);
}

}  // namespace

TrainingData with_found_crosses(const TrainingData& data, TrainOptions& options, Threads& threads) {
  constexpr u64 kMostCrosses = 8;
  // Whoever gives the network a shape expects that shape.
  const bool is_open = options.model == TrainOptions().model && !options.hidden &&
                       options.embedding_size.empty() && options.columns.cross.empty();
  set_if_empty(options.auto_cross, is_open && data.validation.rows > 0 ? kMostCrosses : 0);
  if (!options.columns.cross.empty()) return data;
  options.columns.cross = find_crosses(data, options.auto_cross.value(), threads);
  return with_crosses(data, options.columns.cross, threads);
}

TrainOptions with_defaults(TrainOptions options, const TrainingData& data) {
  set_if_empty(options.columns.task, data.schema.task());
  set_if_empty(options.batch_size,
               std::clamp<u64>(std::bit_floor(data.train.rows / 100), 16, 1024));
  choose_sizes(options);
  choose_optimizers(options, data.schema.shape().ids);
  choose_duration(options, data);
  choose_regularizers(options, data);
  return options;
}

}  // namespace weft
