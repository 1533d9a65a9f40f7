// The trials of a sweep on rows with targets.
#include <xxhash.h>

#include <algorithm>
#include <filesystem>

#include "weft/data/encode/crosses.h"
#include "weft/models/inference/row_batches.h"
#include "weft/models/outputs.h"
#include "weft/models/step/device_rows.h"
#include "weft/models/sweep/folds.h"
#include "weft/models/sweep/trial_runner.h"
#include "weft/models/training/row_set.h"
#include "weft/models/training/target_job.h"
#include "weft/models/tuning/defaults.h"
#include "weft/models/tuning/inputs.h"
#include "weft/models/tuning/settings.h"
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

/// What Trial::model_key holds.
std::string key_of_model(const ModelDescription& description) {
  return key_of_text(to_json(description) + std::to_string(meaning_of(description.schema)));
}

std::optional<ModelDescription> saved_model(const std::string& path) {
  try {
    if (std::filesystem::is_regular_file(path)) return Model::describe(path);
  } catch (const Error&) {
    // Whatever is there will be replaced.
  }
  return {};
}

class TargetTrials final : public TrialRunner {
 public:
  TargetTrials(const Source& source, const SweepOptions& options, const SweepHooks& hooks);

  bool agrees_with_model(const std::string& path) const override {
    const std::optional<ModelDescription> saved = saved_model(path);
    return !saved || std::ranges::any_of(encodings_, [&](const auto& encoding) {
      return meaning_of(encoding.second.data.schema) == meaning_of(saved->schema);
    });
  }

 private:
  struct Planned {
    TrainOptions& options;
    const TrainingData* data = nullptr;
    /// The networks in the model that is kept if it wins, where that is more than its own. `weft
    /// train` makes an ensemble unasked, and the best single network might not beat that.
    std::optional<u64> final_ensemble;
    bool refits = false;  ///< If it wins.
  };

  /// Rows that trials share, with the same split and inputs whatever else they vary.
  struct Encoding {
    TrainingData data;
    TrainOptions found;
    u64 usual_ensemble = 1;
    bool refits = false;
  };

  Encoding encode(const Source& source, TrainOptions common, Threads& threads) const;
  void read_rows(const Source& source);
  std::vector<std::string> metric_names() const;

  Footprint footprint(u64 trial, const std::shared_ptr<Device>& device) const override {
    const Planned& planned = plan_[trial];
    const TrainingData& data = *planned.data;
    TrainPlan plan = plan_training(planned.options, data);
    const auto set = make_row_set(plan.network, data.train, {}, plan.trainer.learner);
    // The finished members of an ensemble, and the best weights of the one in training.
    u64 bytes = checked_product(plan.network.weight_bytes(), plan.members) +
                Trainer::estimate_bytes(plan.network, *set, plan.trainer);
    // Each trial has its own copy of the rows, and keeps it only with as much room again.
    if (device->host() == nullptr)
      bytes += 2 * (DeviceRows::bytes(data.train) + DeviceRows::bytes(data.validation));
    plan.members = planned.final_ensemble.value_or(plan.members);
    return {bytes, stored_bytes(plan.network, plan.members) + schema_bytes_.at(&data)};
  }

  Fitted fit(u64 trial, u64 fold, const TrainHooks& hooks,
             const std::shared_ptr<Device>& device) const override {
    const Planned& planned = plan_[trial];
    const TrainingData data =
        options_.folds > 0 ? hold_out_fold(*planned.data, fold, options_.folds, options_.train.seed)
                           : *planned.data;
    const Model model = train(data, planned.options, hooks, device);
    const std::vector<MemberSummary>& members = model.description().members;
    return {members.size() == 1 ? members[0].validation : score_rows(model, data.validation),
            members[0].best_epoch, key_of_model(model.description()),
            [model](const std::string& path) { model.save(path); }};
  }

  std::string retraining_of(const Trial& winner, const std::string& path) const override {
    const Planned& planned = plan_.at(winner.number - 1);
    if (planned.final_ensemble) return fmt::format("as an ensemble of {}", *planned.final_ensemble);
    if (options_.folds > 0 || planned.refits) return "on all the rows";
    // It may be lost, after a crash at the wrong moment or another sweep to the same file.
    const std::optional<ModelDescription> saved = saved_model(path);
    return saved && key_of_model(*saved) == winner.model_key ? "" : "again, for its model";
  }

  TrialScheduler::Saver retrain(const Trial& winner, const TrainHooks& hooks,
                                const std::shared_ptr<Device>& device) const override {
    const Planned& planned = plan_.at(winner.number - 1);
    TrainOptions options = planned.options;
    if (planned.final_ensemble) options.ensemble = planned.final_ensemble;
    options.refit = planned.refits;
    // No rows are left to stop on, so the folds say how long to train.
    if (options_.folds > 0) options.epochs = std::max<u64>(winner.best_epoch, 1);
    return [model = train(*planned.data, options, hooks, device)](const std::string& path) {
      model.save(path);
    };
  }

  std::map<std::string, Encoding> encodings_;
  std::map<const TrainingData*, u64> schema_bytes_;
  std::vector<Planned> plan_;
};

TargetTrials::TargetTrials(const Source& source, const SweepOptions& options,
                           const SweepHooks& hooks)
    : TrialRunner(options, hooks) {
  for (TrainOptions& own : trial_options_) plan_.push_back({own});
  read_unchanged(source.paths, [&] { read_rows(source); });
  choose_metric(metric_names());
  for (const auto& [key, encoding] : encodings_)
    schema_bytes_[&encoding.data] = description_bytes(encoding.data.schema, encoding.found);

  std::map<std::pair<const TrainingData*, std::vector<std::string>>, Fingerprint> fingerprints;
  for (Trial& trial : trials_) {
    const Planned& planned = plan_[trial.number - 1];
    const std::vector<std::string> files = initial_weight_files(planned.options);
    const auto [entry, is_new] = fingerprints.try_emplace({planned.data, files});
    if (is_new) entry->second = fingerprint_of(*planned.data, hash_files(files));
    const auto& [rows, meaning, initial_weights] = entry->second;
    trial.key = key_of_text(fmt::format(
                    "{} {} {} {} {}", rows, options.folds, options.train.seed.value(), metric(),
                    keyed_options(with_defaults(planned.options, *planned.data)))) +
                '+' + key_of_text(fmt::format("{} {}", meaning, initial_weights.value()));
  }
}

TargetTrials::Encoding TargetTrials::encode(const Source& source, TrainOptions common,
                                            Threads& threads) const {
  LoadOptions load = load_options(common);
  load.schema_from_all_below = refits_below(common);
  if (options_.has_defaults_of_version_2) load.rules = ReadingRules::schema2;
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

void TargetTrials::read_rows(const Source& source) {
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
      check_rereading(source, encodings_.size());
      encodings_.emplace(key, encode(source, common, *threads));
    }
    const Encoding& encoding = encodings_.at(key);
    planned.data = &encoding.data;
    const bool names_ensemble = planned.options.ensemble.has_value();
    if (options_.has_defaults_of_version_2) {
      planned.options = with_defaults_of_version_2(planned.options);
    } else if (!names_ensemble && !planned.options.preset && !options_.vary.empty()) {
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

std::vector<std::string> TargetTrials::metric_names() const {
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
  return names;
}

}  // namespace

std::unique_ptr<TrialRunner> make_target_trials(const Source& source, const SweepOptions& options,
                                                const SweepHooks& hooks) {
  return std::make_unique<TargetTrials>(source, options, hooks);
}

}  // namespace weft
