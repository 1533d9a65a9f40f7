#include "weft/models/tuning/defaults.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "weft/data/encode/crosses.h"
#include "weft/models/model.h"
#include "weft/models/tuning/input_kinds.h"
#include "weft/models/tuning/option_values.h"
#include "weft/models/tuning/settings.h"

namespace weft {
namespace {

/// From here on a network overfits late, and time and memory matter more than regularisers.
constexpr u64 kManyRows = 500'000;

/// To two digits, so that the config reads as a person would write it.
double rounded(double value) {
  const double scale = std::pow(10, 1 - std::floor(std::log10(value)));
  return std::round(value * scale) / scale;
}

bool is_adam(OptimizerKind kind) {
  return kind == OptimizerKind::adam || kind == OptimizerKind::adamw;
}

/// Passes over what names no table, which is for building the network to refuse.
Architecture planned_architecture(TrainOptions options, const Schema& schema) {
  options.freeze.clear();
  std::erase_if(options.embedding_size, [&](const std::string& entry) {
    const std::string name = split_assignment(entry).name;
    return !name.empty() &&
           std::ranges::count(schema.state().tables, name, &SchemaTable::name) == 0;
  });
  return architecture_for(options, schema);
}

/// The width of the first layer's input.
u64 input_width(const Architecture& architecture, const InputShape& shape) {
  u64 width = u64{shape.numbers} * std::max(architecture.number_pieces, 1U);
  for (const IdField& field : shape.ids.fields) width += architecture.embedding_sizes[field.table];
  return width;
}

/// Adaptive rules move every weight by about the rate, so a unit with many inputs needs a lower
/// one.
double dense_rate(OptimizerKind kind, u64 widest_layer) {
  const double adam = std::clamp(1 / static_cast<double>(widest_layer), 0.0005, 0.003);
  return rounded(kind == OptimizerKind::sgd ? 20 * adam : is_adam(kind) ? adam : 10 * adam);
}

/// Every field adds to the output, so the more there are, the less each should move.
double table_rate(OptimizerKind kind, u64 fields, double batch_size, bool damped) {
  const double rate = std::clamp(0.9 / static_cast<double>(fields + 1), 0.01, 0.1);
  if (kind == OptimizerKind::sgd) return rate * std::min(batch_size / 16, 8.0);
  return is_adam(kind) ? rate / 20 : damped ? rate : rate / 2;
}

/// What each of so many columns gets of the first layer's input.
u64 width_for_each(u64 columns) {
  constexpr u64 kWidthOfAll = 1024;
  return std::clamp<u64>(std::bit_floor(kWidthOfAll / std::max<u64>(columns, 1)), 4, 16);
}

/// Ids are mostly learnt in their tables, and numbers in the hidden layers. The first of those
/// takes most of the time.
std::vector<u64> hidden_sizes(const Schema& schema, Preset preset) {
  constexpr u64 kFewOutputs = 16;
  if (preset == Preset::fast) return {128, 64};
  const Schema::State& state = schema.state();
  const auto columns_of = [&](CellType type) {
    return std::ranges::count(state.columns, type, &SchemaColumn::type);
  };
  const u64 unit = preset == Preset::best ? 128 : 64;
  if (std::cmp_equal(columns_of(CellType::number), state.columns.size()))
    return {4 * unit, 2 * unit};
  const bool has_much_to_pass =
      outputs_for(schema) > kFewOutputs || columns_of(CellType::vector) > 0;
  return {has_much_to_pass || follows_earlier_release(schema) ? 2 * unit : unit, unit};
}

void choose_sizes(TrainOptions& options, const Schema& schema) {
  constexpr u64 kRowsOfSparseCross = u64{1} << 16;
  const auto has_size = [&](const std::string& name) {
    return std::ranges::any_of(options.embedding_size, [&](const std::string& entry) {
      return split_assignment(entry).name == name;
    });
  };
  const Schema::State& state = schema.state();
  const bool is_fast = options.preset == Preset::fast;
  set_if_empty(options.hidden, hidden_sizes(schema, options.preset.value()));
  if (has_mostly_vectors(schema)) set_if_empty(options.number_pieces, 0);
  set_if_empty(options.number_pieces, width_for_each(schema.shape().numbers * (is_fast ? 1 : 4)));
  if (has_size("")) return;
  options.embedding_size.insert(
      options.embedding_size.begin(),
      std::to_string(width_for_each(state.fields.size() * (is_fast ? 1 : 2))));
  // Some of the other models need one size for all.
  if (!is_one_of(options.model, "wide-deep mlp")) return;
  const bool narrows_values = !is_fast && state.fields.size() <= 256;
  for (const SchemaField& field : state.fields) {
    const SchemaTable& table = state.tables[field.table];
    if (table.kind == SchemaTable::Kind::cross && table.rows > kRowsOfSparseCross &&
        !has_size(table.name))
      options.embedding_size.push_back(table.name + "=4");
    // A wide one would learn each value on its own, and lose the order that the number has.
    if (narrows_values && table.kind == SchemaTable::Kind::values &&
        field.part == ValuePart::whole && !has_size(table.name))
      options.embedding_size.push_back(table.name + "=2");
  }
}

/// The wide part has a weight for each id and class. Each has little evidence, and they can
/// outweigh the embeddings, which the classes share. In a regression it learns the offsets of rare
/// ids well, and otherwise adds noise to what the hidden layers fit.
bool gains_from_wide_part(const Schema& schema) {
  constexpr u64 kManyIds = 1000;
  if (schema.targets().size() != 1) return true;
  if (schema.task() != Task::regression) return schema.task() != Task::multiclass;
  return std::ranges::any_of(schema.state().tables, [](const SchemaTable& table) {
    return table.kind != SchemaTable::Kind::cross && table.kind != SchemaTable::Kind::terms &&
           table.rows > kManyIds;
  });
}

std::string default_model(const TrainOptions& options, const Schema& schema) {
  constexpr u64 kFewClasses = 32;
  constexpr u64 kMostWideWeights = u64{1} << 24;
  const std::vector<u64>& rows = schema.shape().ids.table_rows;
  const u64 classes = outputs_for(schema);
  const bool is_too_large =
      classes > kFewClasses &&
      std::accumulate(rows.begin(), rows.end(), u64{0}) > kMostWideWeights / classes;
  const bool has_time = options.preset != Preset::fast && options.hidden != std::vector<u64>();
  return is_too_large || (has_time && !gains_from_wide_part(schema)) ? "mlp" : "wide-deep";
}

void choose_optimizers(TrainOptions& options, const TrainingData& data, u64 widest_layer) {
  set_if_empty(options.optimizer, OptimizerKind::adam);
  const bool is_usual = options.optimizer == OptimizerKind::adam;
  set_if_empty(options.table_optimizer,
               is_usual ? OptimizerKind::adagrad : options.optimizer.value());
  const OptimizerKind dense = options.optimizer.value();
  const OptimizerKind tables = options.table_optimizer.value();
  // A rate is only meaningful for the optimiser it was given for.
  if (options.lr && tables == dense) set_if_empty(options.table_lr, *options.lr);

  // Adagrad gives an id's first gradient a full step, which fits noise. With an epsilon the size of
  // one sample's gradient, an id moves as far as its evidence warrants.
  const auto batch_size = static_cast<double>(options.batch_size.value());
  const bool may_damp = !is_adam(tables) && tables != OptimizerKind::sgd;
  // A term gets only its part of a text's gradient, so it needs a smaller one.
  const bool has_terms = may_damp && has_mostly_terms(data.schema);
  set_if_empty(options.table_epsilon,
               may_damp ? rounded((has_terms ? 0.125 : 1) / batch_size) : 1e-8);
  const bool damped = options.table_epsilon.value() * batch_size > 0.1;
  const double usual_rate = dense_rate(dense, widest_layer);
  // A day's rows are too few to teach the layers much, and enough to make them forget.
  constexpr double kWarmStartShare = 1.0 / 30;
  set_if_empty(options.lr,
               options.from.empty() ? usual_rate : rounded(kWarmStartShare * usual_rate));
  // With the usual pair of optimisers, --lr steers the tables too.
  const bool steers = is_usual && tables == OptimizerKind::adagrad && options.from.empty();
  const double factor = (steers ? options.lr.value() / usual_rate : 1) / (has_terms ? 2 : 1);
  const u64 fields = data.schema.shape().ids.fields.size();
  set_if_empty(options.table_lr, rounded(factor * table_rate(tables, fields, batch_size, damped)));

  // A fixed prior on the weights counts for less with each row.
  const bool few_rows = data.train.rows < kManyRows;
  const double prior = rounded(std::min(1 / static_cast<double>(data.train.rows), 0.02));
  if (dense == OptimizerKind::adamw) set_if_empty(options.weight_decay, 0.01);
  set_if_empty(options.weight_decay, few_rows && is_usual ? prior : 0);
  set_if_empty(options.table_weight_decay, 0);
  set_if_empty(options.id_dropout, few_rows && !damped && tables != OptimizerKind::sgd ? 1 : 0);
}

/// Updating a wide first layer costs as much as dozens of rows, however few the batch has.
u64 batch_size_for(const TrainingData& data, u64 input_width) {
  const u64 least_steps = follows_earlier_release(data.schema) ? 100 : 50;
  return std::clamp<u64>(std::bit_floor(data.train.rows / least_steps),
                         input_width > 2048 ? 64 : 16, 1024);
}

/// An epoch of a small file is only a few steps, so its limits are set in steps.
void choose_duration(TrainOptions& options, const TrainingData& data) {
  const u64 steps_in_epoch = ceil_div(data.train.rows, options.batch_size.value());
  const auto epochs_for = [&](u64 steps, u64 least, u64 most) {
    return std::clamp(ceil_div(steps, steps_in_epoch), least, most);
  };
  // Rows held out of one day favour more, since they reward fitting that day at the cost of others.
  constexpr u64 kMostWarmStartEpochs = 3;
  const bool is_fast = options.preset == Preset::fast;
  if (!options.from.empty()) {
    set_if_empty(options.epochs, data.validation.rows > 0 ? kMostWarmStartEpochs : 2);
    set_if_empty(options.patience, 2);
  }
  set_if_empty(options.extra_patience, !options.from.empty() || is_fast ? 0 : 0.5);
  // Text is learnt within a few epochs, and then overfits steeply.
  const bool has_terms = has_mostly_terms(data.schema);
  if (has_terms && data.validation.rows > 0) set_if_empty(options.epochs, epochs_for(800, 10, 300));
  set_if_empty(options.epochs,
               data.validation.rows > 0 ? epochs_for(5000, 100, 300) : epochs_for(400, 3, 100));
  // On few rows the validation loss wavers. An ensemble loses little by going on too long, and much
  // by stopping at the first dip.
  constexpr u64 kRowsToWaitFor = 100'000;
  if (options.refit == true && data.train.rows < kManyRows && !has_terms)
    set_if_empty(options.patience, std::clamp<u64>(kRowsToWaitFor / data.train.rows, 3, 12));
  set_if_empty(options.patience, epochs_for(200, data.train.rows >= kManyRows ? 1 : 2, 20));
}

/// An average is a second copy of the weights.
double average_epochs(const Architecture& architecture, const TrainingData& data, Preset preset) {
  constexpr u64 kMostWeightsToCopy = u64{1} << 22;
  if (data.train.rows < kManyRows) return preset == Preset::fast ? 2 : 30;
  const std::vector<u64>& rows = data.schema.shape().ids.table_rows;
  const u64 weights =
      std::inner_product(rows.begin(), rows.end(), architecture.embedding_sizes.begin(), u64{0});
  return weights <= kMostWeightsToCopy ? 0.5 : 0;
}

/// A few rows say little about when to stop, so members take turns until enough have been held out.
u64 folds_needed(const TrainingData& data) {
  constexpr u64 kEnoughRows = 1000;
  // With text the loss turns sharply, which one fold shows.
  if (has_mostly_terms(data.schema)) return 1;
  return std::min<u64>(ceil_div(kEnoughRows, data.validation.rows), 3);
}

/// Other rows can stand in only for ones that were held out at random.
u64 validation_folds(const TrainOptions& options, const TrainingData& data) {
  if (options.refit != true || data.validation.rows == 0 || !validation_fraction(options) ||
      !options.columns.split_by.empty() || follows_earlier_release(data.schema) ||
      !options.from.empty())
    return 0;
  return std::min(folds_needed(data), options.ensemble.value() / 2);
}

/// As many networks as train in a few seconds, or in a few minutes.
u64 ensemble_size(const TrainingData& data, u64 input_width, Preset preset) {
  constexpr u64 kInputsInAnEpochOfAll = 200'000'000;
  const u64 affordable = kInputsInAnEpochOfAll / (data.train.rows * input_width + 1);
  if (data.validation.rows == 0) return 1;
  if (preset == Preset::best) return std::clamp<u64>(16 * affordable, 3, 16);
  const u64 most = follows_earlier_release(data.schema) ? 5 : folds_needed(data) > 1 ? 6 : 4;
  if (preset == Preset::standard) return std::clamp<u64>(2 * affordable, 2, most);
  return data.train.rows >= kManyRows ? 1 : std::clamp<u64>(affordable, 1, 3);
}

}  // namespace

bool follows_earlier_release(const Schema& schema) {
  return schema.state().rules < ReadingRules::schema4;
}

Preset preset_for(const TrainOptions& options, const TrainingData& data) {
  return options.preset.value_or(
      data.train.rows + data.validation.rows < kManyRows ? Preset::standard : Preset::fast);
}

u64 most_statistics(Preset preset) {
  return preset == Preset::fast ? 0 : preset == Preset::standard ? 20 : 40;
}

u64 refits_below(const TrainOptions& options) {
  constexpr u64 kAlways = ~u64{0};
  if (options.refit) return *options.refit ? kAlways : 0;
  if (load_options(options).validation_fraction == 0 || options.preset == Preset::fast) return 0;
  return options.preset || !options.from.empty() ? kAlways : kManyRows;
}

TrainOptions with_defaults_before_presets(TrainOptions options) {
  set_if_empty(options.preset, Preset::fast);
  set_if_empty(options.statistics, std::vector<std::string>());
  set_if_empty(options.in_range_only, std::vector<std::string>());
  set_if_empty(options.refit, false);
  set_if_empty(options.validation_folds, 0);
  set_if_empty(options.extra_patience, 0);
  return options;
}

TrainOptions with_defaults_of_version_2(TrainOptions options) {
  TrainOptions named = options;
  named.read = {};
  named.columns = {};
  named.validation.clear();
  named.preset.reset();
  named.refit.reset();
  named.auto_cross.reset();
  named.statistics = named.in_range_only = std::nullopt;
  if (named.extra_patience == 0) named.extra_patience.reset();
  named.precision = {};
  named.table_precision = {};
  named.seed = {};
  const bool is_fast = options.preset.value_or(Preset::fast) == Preset::fast;
  if (is_fast &&
      (model_name(options) != "wide-deep" || options.hidden || !options.embedding_size.empty())) {
    set_if_empty(options.auto_cross, 0);
    set_if_empty(options.statistics, std::vector<std::string>());
  }
  if (named.model == "wide-deep") named.model.clear();
  if (is_fast && with_fixed_defaults(named).to_json() != with_fixed_defaults({}).to_json()) {
    options.model = model_name(options);
    set_if_empty(options.ensemble, 1);
    if (options.columns.split_by.empty()) set_if_empty(options.refit, false);
  }
  if (options.patience) set_if_empty(options.extra_patience, 0);
  if (options.optimizer) set_if_empty(options.table_optimizer, *options.optimizer);
  if (options.optimizer == OptimizerKind::adam) set_if_empty(options.weight_decay, 0);
  const bool shares_rate = options.lr && options.table_optimizer == options.optimizer;
  if (options.table_optimizer && (options.table_lr || shares_rate))
    set_if_empty(options.table_epsilon, 1e-8);
  return options;
}

TrainOptions with_defaults(TrainOptions options, const TrainingData& data) {
  const Preset preset = preset_for(options, data);
  options.preset = preset;
  set_if_empty(options.refit, false);
  if (data.schema.targets().size() == 1) set_if_empty(options.columns.task, data.schema.task());
  // Units that drop out at random add a noise of their own to a number.
  const bool drops = preset == Preset::fast || data.schema.task() != Task::regression;
  set_if_empty(options.dropout, drops && data.train.rows < kManyRows ? 0.1 : 0);
  if (data.schema.shape().ids.fields.empty()) options.table_precision = ElementType::fp32;
  options.model = options.model.empty() ? default_model(options, data.schema) : model_name(options);
  choose_sizes(options, data.schema);

  const Architecture architecture = planned_architecture(options, data.schema);
  const u64 inputs = input_width(architecture, data.schema.shape());
  u64 widest_layer = std::max<u64>(inputs, 1);
  for (const u64 units : architecture.hidden) widest_layer = std::max(widest_layer, units);
  set_if_empty(options.batch_size, batch_size_for(data, inputs));
  choose_duration(options, data);
  choose_optimizers(options, data, widest_layer);
  set_if_empty(options.average, average_epochs(architecture, data, preset));
  set_if_empty(options.ensemble, ensemble_size(data, inputs, preset));
  set_if_empty(options.validation_folds, validation_folds(options, data));
  return with_fixed_defaults(options);
}

}  // namespace weft
