// The trials of a sweep of --task ranking.
#include "weft/models/ranking/ranking_settings.h"
#include "weft/models/ranking/ranking_training.h"
#include "weft/models/sweep/trial_runner.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

class RankingTrials final : public TrialRunner {
 public:
  RankingTrials(const Source& source, const SweepOptions& options, const SweepHooks& hooks)
      : TrialRunner(options, hooks) {
    choose_metric({"ndcg", "recall"});
    const auto threads = make_threads(static_cast<u32>(options.train.threads));
    const std::string first = with_stored_defaults(trial_options_[0]).to_json();
    for (Trial& trial : trials_) {
      TrainOptions& own = trial_options_[trial.number - 1];
      check_ranking_options(own);
      const u64 asked = hash_bytes(with_stored_defaults(own).to_json() + first);
      // Earlier releases learnt from a validation file.
      if (options.has_defaults_of_version_2 && !own.refit) own.refit = true;
      TrainOptions common = options.train;
      common.columns = own.columns;
      common.validation = own.validation;
      common.refit = own.refit;
      auto [entry, is_new] = readings_.try_emplace(common.to_json());
      auto& [data, fingerprint] = entry->second;
      if (is_new) {
        check_rereading(source, readings_.size() - 1);
        data =
            read_ranking_data({source}, common, nullptr, *threads, hooks.note,
                              options.has_defaults_of_version_2 ? kLogRulesOfVersion3 : LogRules());
        require(options.folds > 0 || data.validates(),
                "a sweep needs interactions to judge its trials on: give --validation or --folds");
        fingerprint = data.fingerprint(0);
      }
      data_.push_back(&data);
      trial.key = fmt::format("{:016x}{:016x}{}+{:016x}.{}", fingerprint.rows, asked, metric()[0],
                              fingerprint.meaning, options.folds);
    }
  }

  /// What is neither given nor varied is tuned once, under the first trial that can be trained.
  void prepare(const std::shared_ptr<Device>& device) override {
    const TrainHooks hooks{.progress = [&](const TrainProgress&) { return !hooks_.interrupted(); }};
    for (u64 trial = 0; trial < trials_.size() && !tuned_; ++trial) {
      try {
        TuningRecord tuning{trial_options_[trial]};
        tuning.given.precision.reset();
        Run run(tuning.given, {}, hooks, device);
        tuned_ = tune_ranking(run, fold_of(trial, 0), tuning);
        hooks_.note("tuned for all trials, but for what they vary: " + describe_settings(*tuned_));
      } catch (const Error& error) {
        if (error.code() == ErrorCode::cancelled) throw;
      }
    }
  }

 private:
  TrainOptions complete(u64 trial) const {
    TrainOptions options = tuned_.value_or(trial_options_[trial]);
    for (const auto& [name, value] : trials_[trial].settings) options.set(name, value);
    options.precision = trial_options_[trial].precision;
    return with_ranking_defaults(options, *data_[trial]);
  }

  RankingData fold_of(u64 trial, u64 fold) const {
    if (options_.folds == 0) return *data_[trial];
    return hold_out_fold(*data_[trial], fold, options_.folds, options_.train.seed);
  }

  Footprint footprint(u64 trial, const std::shared_ptr<Device>& device) const override {
    const TwoTowers job(*data_[trial], complete(trial), device);
    const TrainPlan& plan = job.plan();
    // Scoring holds all the vectors once more.
    return {Trainer::estimate_bytes(plan.network, job.users(), plan.trainer) +
                plan.network.weight_bytes(),
            job.file_bytes(FileKind::model)};
  }

  static RankingModel trained(const RankingData& data, const TrainOptions& options,
                              const TrainHooks& hooks, const std::shared_ptr<Device>& device) {
    Run run(options, {}, hooks, device);
    TwoTowers job(data, options, device);
    run.begin(job);
    run.fit(job, nullptr);
    return job.model();
  }

  Fitted fit(u64 trial, u64 fold, const TrainHooks& hooks,
             const std::shared_ptr<Device>& device) const override {
    TrainOptions options = complete(trial);
    options.refit = false;
    const MemberSummary summary = trained(fold_of(trial, fold), options, hooks, device).training;
    return {summary.validation, summary.best_epoch};
  }

  std::string retraining_of(const Trial& /*winner*/, const std::string& /*path*/) const override {
    return "again, for its model";
  }

  TrialScheduler::Saver retrain(const Trial& winner, const TrainHooks& hooks,
                                const std::shared_ptr<Device>& device) const override {
    const u64 trial = winner.number - 1;
    const Recommender model(finished(trained(*data_[trial], complete(trial), hooks, device)));
    return [model](const std::string& path) { model.save(path); };
  }

  std::map<std::string, std::pair<RankingData, Fingerprint>> readings_;
  std::vector<const RankingData*> data_;  ///< For each trial.
  std::optional<TrainOptions> tuned_;
};

}  // namespace

std::unique_ptr<TrialRunner> make_ranking_trials(const Source& source, const SweepOptions& options,
                                                 const SweepHooks& hooks) {
  return std::make_unique<RankingTrials>(source, options, hooks);
}

}  // namespace weft
