#include "weft/models/defaults.h"

#include <algorithm>
#include <bit>

#include "weft/models/option_values.h"

namespace weft {
namespace {

double default_rate(OptimizerKind kind, bool for_tables) {
  switch (kind) {
    case OptimizerKind::sgd:
      return for_tables ? 1 : 0.1;
    case OptimizerKind::adam:
    case OptimizerKind::adamw:
      return for_tables ? 0.005 : 0.001;
    default:
      return for_tables ? 0.05 : 0.01;
  }
}

template <class T, class Value>
void set_if_empty(std::optional<T>& option, Value value) {
  if (!option) option = static_cast<T>(std::move(value));
}

void choose_sizes(TrainOptions& options) {
  const auto is_for_all = [](const std::string& entry) {
    return split_assignment(entry).name.empty();
  };
  if (std::ranges::none_of(options.embedding_size, is_for_all)) {
    options.embedding_size.insert(options.embedding_size.begin(), "16");
  }
  set_if_empty(options.hidden, std::vector<u64>{256, 128});
  set_if_empty(options.number_pieces, 16);
}

void choose_optimizers(TrainOptions& options) {
  const OptimizerKind dense = options.optimizer.value_or(OptimizerKind::adam);
  const OptimizerKind tables = options.table_optimizer.value_or(dense);
  options.optimizer = dense;
  options.table_optimizer = tables;
  // A rate is only meaningful for the optimiser it was given for.
  set_if_empty(options.table_lr,
               options.lr && tables == dense ? *options.lr : default_rate(tables, true));
  set_if_empty(options.lr, default_rate(dense, false));
  set_if_empty(options.weight_decay, dense == OptimizerKind::adamw ? 0.01 : 0);
  set_if_empty(options.table_weight_decay, 0);
}

}  // namespace

TrainOptions with_defaults(TrainOptions options, const TrainingData& data) {
  choose_sizes(options);
  choose_optimizers(options);
  set_if_empty(options.columns.task, data.schema.task());
  set_if_empty(options.batch_size,
               std::clamp<u64>(std::bit_floor(data.train.rows / 100), 16, 1024));
  set_if_empty(options.epochs, data.validation.rows > 0 ? 100 : 5);
  set_if_empty(options.patience, 2);
  set_if_empty(options.dropout, 0.2);
  set_if_empty(options.id_dropout, 2);
  set_if_empty(options.average, 1);
  return options;
}

}  // namespace weft
