#include "weft/models/sweep/trial_data.h"

#include <xxhash.h>

#include <map>

#include "weft/data/encode/crosses.h"
#include "weft/models/inference/row_batches.h"
#include "weft/models/outputs.h"
#include "weft/models/ranking/holding_out.h"
#include "weft/models/ranking/ranking_file.h"
#include "weft/models/ranking/ranking_settings.h"
#include "weft/models/ranking/ranking_training.h"
#include "weft/models/step/device_rows.h"
#include "weft/models/store/model_file.h"
#include "weft/models/sweep/folds.h"
#include "weft/models/training/row_set.h"
#include "weft/models/training/run_output.h"
#include "weft/models/tuning/defaults.h"
#include "weft/models/tuning/inputs.h"
#include "weft/models/tuning/option_rules.h"
#include "weft/models/tuning/settings.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

std::string key_of_text(const std::string& text) {
  return fmt::format("{:016x}", XXH3_64bits(text.data(), text.size()));
}

/// Options that are off are left out, so that trials keep their keys as options are added.
std::string keyed_options(TrainOptions complete) {
  complete.preset.reset();
  complete.refit.reset();
  complete.validation_folds.reset();
  if (complete.extra_patience == 0) complete.extra_patience.reset();
  for (auto* list : {&complete.statistics, &complete.in_range_only}) {
    if (*list == std::vector<std::string>()) list->reset();
  }
  return complete.to_json();
}

/// Trials have the same split and found inputs, whatever else they vary.
class SweptRows final : public TrialData {
 public:
  SweptRows(TrainingData data, const TrainOptions& common, const SweepOptions& sweep,
            Threads& threads)
      : sweep_(sweep), data_(std::move(data)), found_(common) {
    require(sweep.folds <= data_.train.rows, "{} cannot make {} folds",
            counted(data_.train.rows, "row"), sweep.folds);
    if (sweep.folds == 0) {
      data_ = with_found_inputs(data_, found_, threads);
    } else {
      with_found_inputs(hold_out_fold(data_, 0, sweep.folds, common.seed), found_, threads);
      if (common.columns.cross.empty()) data_ = with_crosses(data_, found_.columns.cross, threads);
    }
    // Where the search found nothing, no trial need repeat it.
    if (found_.columns.cross.empty()) found_.auto_cross = 0;

    const Schema& schema = data_.schema;
    schema_bytes_ = stored_bytes(schema);
    validates = data_.validation.rows > 0;
    meaning = meaning_of(schema);
    if (!is_plain(schema.targets())) metrics = {"loss"};
    for (const Target& target : schema.targets()) {
      std::vector<std::string> own{"log_loss", "accuracy"};
      if (target.task != Task::multiclass) own.emplace_back("auc");
      if (target.task == Task::regression) own = {"rmse", "mae"};
      for (const std::string& name : own) metrics.push_back(output_name(schema, target, name));
      losses.emplace_back(target.loss.text(), target.class_weights);
    }
  }

  Plan plan(TrainOptions own, const TrainOptions& /*first*/, const std::string& metric) override {
    const bool names_ensemble = own.ensemble.has_value();
    if (sweep_.has_defaults_of_version_2) {
      own = with_defaults_of_version_2(own);
    } else if (!names_ensemble && !own.preset && !sweep_.vary.empty()) {
      own.ensemble = 1;
    }
    own = with_fixed_defaults(own);
    own.refit = false;
    own.columns.cross = found_.columns.cross;
    own.auto_cross = found_.auto_cross;
    own.statistics = found_.statistics;
    own.in_range_only = found_.in_range_only;
    const TrainOptions complete = with_defaults(own, data_);

    const std::vector<std::string> files = initial_weight_files(own);
    const auto [known, is_new] = fingerprints_.try_emplace(files);
    if (is_new) known->second = fingerprint_of(data_, hash_files(files));
    const Fingerprint& print = known->second;
    Plan plan{this, own,
              key_of_text(fmt::format("{} {} {} {} {}", print.rows, sweep_.folds,
                                      sweep_.train.seed.value(), metric, keyed_options(complete))) +
                  '+' + key_of_text(fmt::format("{} {}", meaning, print.initial_weights.value())),
              validates && data_.train.rows + data_.validation.rows < refits_below(found_)};
    // `weft train` makes an ensemble unasked, and the best single network might not beat that.
    const std::optional<u64> usual = with_defaults(found_, data_).ensemble;
    if (!names_ensemble && complete.ensemble < usual) plan.final_ensemble = usual;
    return plan;
  }

  Footprint footprint(const Plan& trial, const std::shared_ptr<Device>& device) const override {
    const TrainPlan plan = plan_training(trial.options, data_);
    const auto set = make_row_set(plan.network, data_.train, {}, plan.trainer.learner);
    // The finished members of an ensemble, and the best weights of the one in training.
    u64 bytes = checked_product(plan.network.weight_bytes(), plan.members) +
                Trainer::estimate_bytes(plan.network, *set, plan.trainer);
    // Each trial has its own copy of the rows, and keeps it only with as much room again.
    if (device->host() == nullptr)
      bytes += 2 * (DeviceRows::bytes(data_.train) + DeviceRows::bytes(data_.validation));
    return {bytes, stored_bytes(plan.network, trial.final_ensemble.value_or(plan.members)) +
                       schema_bytes_};
  }

  Fitted fit(const TrainOptions& options, std::optional<u64> fold, const TrainHooks& hooks,
             const std::shared_ptr<Device>& device) const override {
    const TrainingData data =
        fold ? hold_out_fold(data_, *fold, sweep_.folds, sweep_.train.seed) : data_;
    const Model model = train(data, options, hooks, device);
    MemberSummary summary = model.description().members[0];
    if (model.members().size() > 1) summary.validation = score_rows(model, data.validation);
    return {summary, [model](const std::string& path) { model.save(path); }};
  }

 private:
  const SweepOptions& sweep_;
  TrainingData data_;
  TrainOptions found_;
  u64 schema_bytes_ = 0;
  std::map<std::vector<std::string>, Fingerprint> fingerprints_;  ///< By the initial weights.
};

class SweptLog final : public TrialData {
 public:
  SweptLog(RankingData data, std::optional<bool> refit, const SweepOptions& sweep)
      : sweep_(sweep), data_(std::move(data)), refit_(refit) {
    validates = data_.validates();
    meaning = print_.meaning;
    metrics = {"ndcg", "recall"};
  }

  Plan plan(TrainOptions own, const TrainOptions& first, const std::string& metric) override {
    check_ranking_options(own);
    const u64 asked =
        hash_bytes(with_stored_defaults(own).to_json() + with_stored_defaults(first).to_json());
    own.refit = refit_;
    const bool refits = with_ranking_defaults(own, data_).refit == true;
    own.refit = false;
    return {this, own,
            fmt::format("{:016x}{:016x}{}+{:016x}.{}", print_.rows, asked, metric[0], meaning,
                        sweep_.folds),
            refits};
  }

  std::optional<TrainOptions> tune(const TrainOptions& given, const TrainHooks& hooks,
                                   const std::shared_ptr<Device>& device) const override {
    TrainOptions options = given;
    options.precision.reset();
    TuningRecord tuning{options};
    Run run(options, {}, {.progress = hooks.progress}, device);
    options =
        tune_ranking(run, fold_of(sweep_.folds > 0 ? std::optional<u64>(0) : std::nullopt), tuning);
    hooks.note("tuned for all trials, but for what they vary: " + describe_settings(options));
    return options;
  }

  Footprint footprint(const Plan& trial, const std::shared_ptr<Device>& device) const override {
    const TwoTowers job(data_, with_ranking_defaults(trial.options, data_), device);
    const TrainPlan& plan = job.plan();
    // Scoring holds all the vectors once more.
    return {Trainer::estimate_bytes(plan.network, job.users(), plan.trainer) +
                plan.network.weight_bytes(),
            job.file_bytes(FileKind::model)};
  }

  Fitted fit(const TrainOptions& options, std::optional<u64> fold, const TrainHooks& hooks,
             const std::shared_ptr<Device>& device) const override {
    const RankingData data = fold_of(fold);
    TwoTowers job(data, with_ranking_defaults(options, data_), device);
    Run(options, {}, hooks, device).fit(job, nullptr);
    return {job.model().training,
            [model = job.model()](const std::string& path) { ranking_writer(model).save(path); }};
  }

 private:
  RankingData fold_of(std::optional<u64> fold) const {
    return fold ? hold_out_fold(data_, *fold, sweep_.folds, sweep_.train.seed) : data_;
  }

  const SweepOptions& sweep_;
  RankingData data_;
  std::optional<bool> refit_;
  Fingerprint print_ = data_.fingerprint(0);
};

}  // namespace

std::unique_ptr<TrialData> TrialData::read(const Source& source, TrainOptions common,
                                           const SweepOptions& sweep, Notes& notes) {
  const auto threads = make_threads(static_cast<u32>(common.threads));
  const bool is_old = sweep.has_defaults_of_version_2;
  if (common.columns.task == Task::ranking) {
    check_ranking_options(common);
    // Earlier releases learnt from a validation file.
    if (is_old && !common.refit) common.refit = true;
    RankingData data = load_ranking_data({source}, common, nullptr, *threads,
                                         is_old ? kLogRulesOfVersion3 : LogRules());
    notes = data.notes;
    return std::make_unique<SweptLog>(std::move(data), common.refit, sweep);
  }

  if (is_old) common = with_defaults_of_version_2(common);
  LoadOptions load = load_options(common);
  load.schema_from_all_below = refits_below(common);
  if (is_old) load.rules = ReadingRules::schema2;
  TrainingData data = load_training_data(source, load, *threads);
  notes = data.notes;
  const std::string rows = counted(data.train.rows, "row");
  notes.push_back(sweep.folds > 0 ? fmt::format("data: {} in {} folds", rows, sweep.folds)
                                  : fmt::format("data: {} for training and {} for validation", rows,
                                                data.validation.rows));
  for (const std::string& line : data.schema.describe()) notes.push_back("  " + line);
  return std::make_unique<SweptRows>(std::move(data), common, sweep, *threads);
}

}  // namespace weft
