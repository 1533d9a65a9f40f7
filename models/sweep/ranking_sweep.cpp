#include "weft/models/sweep/ranking_sweep.h"

#include "weft/models/ranking/ranking_run.h"
#include "weft/models/sweep/scoreboard.h"
#include "weft/models/sweep/search_space.h"
#include "weft/models/tuning/option_values.h"
#include "weft/runtime/profiler.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

TrainOptions with_trial_settings(TrainOptions options, const TrialSettings& settings) {
  for (const auto& [name, value] : settings) {
    for (const OptionInfo& option : option_list()) {
      require(option.name != name || option.group != "Columns",
              "--vary: in ranking, the columns are read once for all trials, so {} cannot vary",
              name);
    }
    options.set(name, value);
  }
  check_ranking_options(options);
  return options;
}

}  // namespace

Leaderboard sweep_ranking(const Source& source, const SweepOptions& options,
                          const SweepHooks& hooks, const std::string& journal_path) {
  require(options.folds == 0 && options.jobs <= 1 && options.backends.size() <= 1,
          "a sweep of --task ranking runs one trial at a time on one device, and has no --folds");
  const bool by_recall =
      !options.metric.empty() && parse_choice("--metric", options.metric, {"ndcg", "recall"}) == 1;
  TrainOptions shared = without_outputs(options.train);
  if (!options.backends.empty()) shared.backend = options.backends[0];
  const std::vector<TrialSettings> all = plan_trials(options.vary, options.trials, shared.seed);
  const OutputClaims claims =
      files_of_sweep(source, options).reads({shared.ranking.users, shared.ranking.items}).claim();
  TrainHooks watching{.note = hooks.note, .started = hooks.started};
  watching.progress = [&](const TrainProgress&) { return !hooks.interrupted(); };
  RankingRun run({source}, shared, watching, nullptr);
  require(run.data().validates(), "a sweep needs held-out interactions; see --validation");

  std::vector<Trial> planned;
  for (const TrialSettings& settings : all) {
    const std::string asked =
        with_stored_defaults(with_trial_settings(run.options(), settings)).to_json() +
        with_stored_defaults(with_trial_settings(run.options(), all[0])).to_json();
    planned.push_back({.number = planned.size() + 1,
                       .settings = settings,
                       .key = fmt::format("{:016x}{:016x}{}", run.data().fingerprint(),
                                          hash_bytes(asked), by_recall ? "r" : "n")});
  }
  Journal journal(journal_path);
  Scoreboard scoreboard(planned, /*higher_is_better=*/true, options, hooks, journal);
  const TrainOptions base = run.choose(with_trial_settings(run.options(), all[0])).complete;
  while (const u64 number = scoreboard.next_trial()) {
    Trial trial = planned[number - 1];
    const TrainOptions complete = with_trial_settings(base, trial.settings);
    const double start = now_seconds();
    try {
      const RankingMetrics metrics = run.trial(complete);
      trial.scores = {by_recall ? metrics.recall : metrics.ndcg};
      trial.epochs = trial.best_epoch = complete.epochs.value();
      trial.status = TrialStatus::finished;
    } catch (const Error& error) {
      if (error.code() == ErrorCode::cancelled) throw;
      if (error.code() == ErrorCode::diverged) trial.status = TrialStatus::diverged;
      trial.message = error.what();
    }
    trial.seconds = now_seconds() - start;
    trial.device = run.device().info().id();
    scoreboard.record(trial, nullptr);
  }

  Leaderboard leaderboard{by_recall ? "recall" : "ndcg", scoreboard.ranking()};
  if (const Trial& best = leaderboard.trials.front(); best.status == TrialStatus::finished) {
    const Recommender model = run.finish({with_trial_settings(base, best.settings)});
    save_or_rescue(options.train.out, [&](const std::string& path) { model.save(path); });
    remove_default_checkpoint(options.train.out);
  }
  return leaderboard;
}

}  // namespace weft
