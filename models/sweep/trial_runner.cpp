#include "weft/models/sweep/trial_runner.h"

#include <xxhash.h>

#include <algorithm>
#include <filesystem>

#include "weft/data/encode/crosses.h"
#include "weft/data/encode/fingerprint.h"
#include "weft/models/inference/row_batches.h"
#include "weft/models/outputs.h"
#include "weft/models/step/device_rows.h"
#include "weft/models/sweep/folds.h"
#include "weft/models/sweep/search_space.h"
#include "weft/models/training/row_set.h"
#include "weft/models/training/run_output.h"
#include "weft/models/tuning/defaults.h"
#include "weft/models/tuning/inputs.h"
#include "weft/models/tuning/option_values.h"
#include "weft/models/tuning/settings.h"
#include "weft/models/tuning/train_plan.h"
#include "weft/runtime/profiler.h"
#include "weft/runtime/registry.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft {
namespace {

std::string key_of_text(const std::string& text) {
  return fmt::format("{:016x}", XXH3_64bits(text.data(), text.size()));
}

/// Options that are off are left out, so that trials keep their keys as options are added.
std::string keyed_options(TrainOptions complete) {
  complete.preset.reset();
  complete.refit.reset();
  if (complete.extra_patience == 0) complete.extra_patience.reset();
  for (auto* list : {&complete.statistics, &complete.in_range_only}) {
    if (*list == std::vector<std::string>()) list->reset();
  }
  return complete.to_json();
}

/// Among several models or optimisers, an option may well suit only some.
void check_unused(TrainOptions options, const TrialSettings& settings) {
  for (const auto& [name, value] : settings) {
    if (is_one_of(name, "model hidden optimizer table-optimizer patience")) return;
  }
  options.validation.clear();
  refuse_unused(options, options);
}

Metrics validation_metrics(const Model& model, const Dataset& rows) {
  const ModelDescription& description = model.description();
  if (description.members.size() == 1) return description.members[0].validation;
  return score_rows(model, rows);
}

}  // namespace

std::string key_of_model(const ModelDescription& description) {
  return key_of_text(to_json(description) + std::to_string(meaning_of(description.schema)));
}

TrialRunner::TrialRunner(const Source& source, const SweepOptions& options, const SweepHooks& hooks)
    : options_(options), hooks_(hooks) {
  TrainOptions shared = without_outputs(options.train);
  if (options.folds > 0) shared.validation = "0";
  for (TrialSettings& settings : plan_trials(options.vary, options.trials, shared.seed)) {
    Planned planned{{.number = plan_.size() + 1, .settings = std::move(settings)}, shared};
    for (const auto& [name, value] : planned.trial.settings) planned.options.set(name, value);
    check_options(planned.options);
    if (!options.has_defaults_of_version_2) check_unused(planned.options, planned.trial.settings);
    plan_.push_back(std::move(planned));
  }
  read_unchanged(source.paths, [&] { read_rows(source); });
  choose_metric();

  std::map<std::pair<const TrainingData*, std::vector<std::string>>, Fingerprint> fingerprints;
  for (Planned& planned : plan_) {
    const std::vector<std::string> files = initial_weight_files(planned.options);
    const auto [entry, is_new] = fingerprints.try_emplace({planned.data, files});
    if (is_new) entry->second = fingerprint_of(*planned.data, hash_files(files));
    const auto& [rows, meaning, initial_weights] = entry->second;
    planned.trial.key =
        key_of_text(fmt::format("{} {} {} {} {}", rows, options.folds, shared.seed, metric_,
                                keyed_options(with_defaults(planned.options, *planned.data)))) +
        '+' + key_of_text(fmt::format("{} {}", meaning, initial_weights.value()));
  }
}

bool TrialRunner::fits_rows(const Schema& schema) const {
  return std::ranges::any_of(encodings_, [meaning = meaning_of(schema)](const auto& encoding) {
    return meaning_of(encoding.second.data.schema) == meaning;
  });
}

TrialRunner::Encoding TrialRunner::encode(const Source& source, TrainOptions common,
                                          Threads& threads) const {
  LoadOptions load = load_options(common);
  load.schema_from_all_below = refits_below(common);
  TrainingData data = load_training_data(source, load, threads);
  require(options_.folds <= data.train.rows, "{} cannot make {} folds",
          counted(data.train.rows, "row"), options_.folds);
  if (options_.folds == 0) {
    data = with_found_inputs(data, common, threads);
  } else {
    const bool has_crosses = !common.columns.cross.empty();
    with_found_inputs(hold_out_fold(data, 0, options_.folds, common.seed), common, threads);
    if (!has_crosses) data = with_crosses(data, common.columns.cross, threads);
  }
  // Where the search found nothing, no trial need repeat it.
  if (common.columns.cross.empty()) common.auto_cross = 0;
  const u64 ensemble = with_defaults(common, data).ensemble.value_or(1);
  const bool refits = data.validation.rows > 0 &&
                      data.train.rows + data.validation.rows < load.schema_from_all_below;
  return {std::move(data), common, ensemble, refits};
}

void TrialRunner::read_rows(const Source& source) {
  const auto is_stream = [](const std::string& path) {
    return path == "-" || std::filesystem::is_fifo(path);
  };
  const auto threads = make_threads(static_cast<u32>(options_.train.threads));
  for (Planned& planned : plan_) {
    TrainOptions common = options_.train;
    common.columns = planned.options.columns;
    common.auto_cross = planned.options.auto_cross;
    common.statistics = planned.options.statistics;
    common.in_range_only = planned.options.in_range_only;
    common.preset = planned.options.preset;
    common.validation = planned.options.validation;
    if (options_.has_defaults_of_version_2) common = with_defaults_of_version_2(common);
    const std::string key = common.to_json();
    if (!encodings_.contains(key)) {
      require(encodings_.empty() || std::ranges::none_of(source.paths, is_stream),
              "varying an option for columns reads the rows again, which a pipe does not allow");
      encodings_.emplace(key, encode(source, common, *threads));
    }
    const Encoding& encoding = encodings_.at(key);
    planned.data = &encoding.data;
    const bool names_ensemble = planned.options.ensemble.has_value();
    if (options_.has_defaults_of_version_2) {
      planned.options = with_defaults_of_version_2(planned.options);
    } else if (!names_ensemble && !planned.options.preset && !planned.trial.settings.empty()) {
      planned.options.ensemble = 1;
    }
    planned.options = with_fixed_defaults(planned.options);
    planned.refits = encoding.refits;
    planned.options.refit = false;
    planned.options.columns.cross = encoding.found.columns.cross;
    planned.options.auto_cross = encoding.found.auto_cross;
    planned.options.statistics = encoding.found.statistics;
    planned.options.in_range_only = encoding.found.in_range_only;
    if (!names_ensemble &&
        with_defaults(planned.options, encoding.data).ensemble < encoding.usual_ensemble)
      planned.final_ensemble = encoding.usual_ensemble;
  }
  const TrainingData& data = *plan_.front().data;
  for (const std::string& line : data.notes) hooks_.note(line);
  const std::string rows = counted(data.train.rows, "row");
  hooks_.note(options_.folds > 0 ? fmt::format("data: {} in {} folds", rows, options_.folds)
                                 : fmt::format("data: {} for training and {} for validation", rows,
                                               data.validation.rows));
  for (const std::string& line : data.schema.describe()) hooks_.note("  " + line);
  require(options_.folds > 0 || data.validation.rows > 0,
          "a sweep needs rows to judge its trials on: give --validation or --folds");
}

void TrialRunner::choose_metric() {
  const Schema& schema = plan_.front().data->schema;
  std::vector<std::string> names;
  // Values of different losses cannot be compared.
  const auto has_same_loss = [&](const Planned& other) {
    return std::ranges::equal(
        schema.targets(), other.data->schema.targets(), [](const Target& a, const Target& b) {
          return a.loss.text() == b.loss.text() && a.class_weights == b.class_weights;
        });
  };
  if (!is_plain(schema.targets()) && std::ranges::all_of(plan_, has_same_loss))
    names.emplace_back("loss");
  for (const Target& target : schema.targets()) {
    std::vector<std::string> own{"log_loss", "accuracy"};
    if (target.task != Task::multiclass) own.emplace_back("auc");
    if (target.task == Task::regression) own = {"rmse", "mae"};
    for (const std::string& name : own) names.push_back(output_name(schema, target, name));
  }
  std::string chosen = options_.metric;
  if (std::ranges::count(names, chosen) == 0) std::ranges::replace(chosen, '-', '_');
  const bool is_exact = std::ranges::count(names, chosen) > 0;
  metric_ = is_exact ? chosen : names[chosen.empty() ? 0 : parse_choice("--metric", chosen, names)];
}

double TrialRunner::score_of(const Metrics& metrics) const {
  for (const auto& [name, value] : metrics.named()) {
    if (name == metric_) return value;
  }
  fail(ErrorCode::bad_input, "{} is undefined on these validation rows", metric_);
}

std::vector<Trial> TrialRunner::planned() const {
  std::vector<Trial> trials;
  trials.reserve(plan_.size());
  for (const Planned& planned : plan_) trials.push_back(planned.trial);
  return trials;
}

u64 TrialRunner::largest_bytes(Device& device) const {
  u64 largest = 1;
  for (const Planned& planned : plan_) {
    try {
      const TrainPlan plan = plan_training(planned.options, *planned.data);
      // The finished members of an ensemble, and the best weights of the one in training.
      const u64 copies = checked_product(plan.network.weight_bytes(), plan.members);
      // Each trial has its own copy of the rows, and keeps it only with as much room again.
      const u64 rows = device.host() != nullptr ? 0
                                                : 2 * (DeviceRows::bytes(planned.data->train) +
                                                       DeviceRows::bytes(planned.data->validation));
      largest = std::max(
          largest, copies + rows +
                       Trainer::estimate_bytes(plan.network,
                                               *make_row_set(plan.network, planned.data->train, {},
                                                             plan.trainer.learner),
                                               plan.trainer));
    } catch (const Error&) {
      // This trial will fail in the same way when its turn comes, and be recorded.
    }
  }
  return largest;
}

u64 TrialRunner::smallest_model_bytes() const {
  std::optional<TrainPlan> smallest;
  const auto weights = [](const TrainPlan& plan) {
    return checked_product(plan.network.weight_bytes(), plan.members);
  };
  for (const Planned& planned : plan_) {
    try {
      TrainPlan plan = plan_training(planned.options, *planned.data);
      plan.members = final_ensemble(planned.trial).value_or(plan.members);
      if (!smallest || weights(plan) < weights(*smallest)) smallest = std::move(plan);
    } catch (const Error&) {
      // That trial will have no model.
    }
  }
  return smallest ? model_file_bytes(*smallest) : 1;
}

void TrialRunner::pass_on_notice(Device& device) const {
  const std::string notice = device.take_notice();
  if (notice.empty()) return;
  const std::lock_guard lock(notices_mutex_);
  if (notices_.insert(notice).second) hooks_.note(notice);
}

std::optional<Model> TrialRunner::train_folds(Trial& trial, const std::shared_ptr<Device>& device,
                                              Referee& referee,
                                              const std::function<bool()>& give_up) const {
  const Planned& planned = plan_.at(trial.number - 1);
  TrainHooks hooks;
  hooks.progress = [&](const TrainProgress& progress) {
    pass_on_notice(*device);
    if (give_up()) return false;
    if (!progress.finished) return true;
    ++trial.epochs;
    if (progress.member > 1 || !trial.scores.empty()) return true;
    const EpochReport& epoch = *progress.finished;
    trial.curve.push_back(epoch.best ? score_of(epoch.validation.value_or(Metrics()))
                                     : trial.curve.back());
    if (epoch.best) trial.best_epoch = epoch.epoch;
    const bool is_over =
        progress.epoch == progress.epochs && progress.members == 1 && options_.folds == 0;
    if (!referee.is_hopeless(trial) || is_over) return true;
    trial.status = TrialStatus::stopped;
    return false;
  };

  u64 best_epochs = 0;
  for (u64 fold = 0;; ++fold) {
    const TrainingData data =
        options_.folds > 0 ? hold_out_fold(*planned.data, fold, options_.folds, options_.train.seed)
                           : *planned.data;
    const Model model = train(data, planned.options, hooks, device);
    trial.scores.push_back(score_of(validation_metrics(model, data.validation)));
    best_epochs += model.description().members[0].best_epoch;
    if (fold + 1 < options_.folds) continue;
    trial.best_epoch = (best_epochs + (fold + 1) / 2) / (fold + 1);
    trial.status = TrialStatus::finished;
    if (options_.folds > 0) return {};
    trial.model_key = key_of_model(model.description());
    return model;
  }
}

void TrialRunner::work(const Slot& slot, Referee& referee,
                       const std::function<bool()>& give_up) const {
  std::map<Precision, std::shared_ptr<Device>> devices;
  while (const u64 number = give_up() ? 0 : referee.next_trial()) {
    require(number <= plan_.size(), "{} has other options than the first rank", slot.name);
    const Precision precision = plan_[number - 1].options.precision;
    Trial trial = plan_[number - 1].trial;
    trial.device = slot.name;
    std::optional<Model> model;
    const double start = now_seconds();
    try {
      std::shared_ptr<Device>& device = devices[precision];
      if (!device) device = open_device(slot.device_id, {slot.threads, precision});
      model = train_folds(trial, device, referee, give_up);
    } catch (const Error& error) {
      const bool cancelled = error.code() == ErrorCode::cancelled;
      if (cancelled && trial.status != TrialStatus::stopped) return;
      if (!cancelled) trial.message = error.what();
      if (error.code() == ErrorCode::diverged) trial.status = TrialStatus::diverged;
      // A driver's error can leave a device unusable.
      if (error.code() == ErrorCode::device) devices.clear();
    } catch (const std::bad_alloc&) {
      trial.message = "the host is out of memory";
    }
    trial.seconds = now_seconds() - start;
    Referee::Saver save;
    if (model) save = [&](const std::string& path) { model->save(path); };
    referee.record(trial, save);
  }
}

void TrialRunner::retrain(const Trial& trial, const Slot& slot, const std::string& path) const {
  const Planned& planned = plan_.at(trial.number - 1);
  TrainOptions options = planned.options;
  if (const std::optional<u64> ensemble = final_ensemble(trial)) options.ensemble = ensemble;
  options.refit = planned.refits;
  // No rows are left to stop on, so the folds say how long to train.
  if (options_.folds > 0) options.epochs = std::max<u64>(trial.best_epoch, 1);
  const auto device = open_device(slot.device_id, {slot.threads, options.precision});
  const TrainHooks hooks{.progress = [&](const TrainProgress&) {
    pass_on_notice(*device);
    return !hooks_.interrupted();
  }};
  const Model model = train(*planned.data, options, hooks, device);
  save_or_rescue(path, [&](const std::string& place) { model.save(place); });
}

}  // namespace weft
