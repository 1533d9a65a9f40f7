#include "weft/models/ranking/ranking_training.h"

#include "weft/models/ranking/ranking_settings.h"
#include "weft/models/store/stored_json.h"
#include "weft/models/training/resume.h"
#include "weft/models/tuning/option_rules.h"
#include "weft/runtime/profiler.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

/// Version 3 has the record in its position, and knows a fit by all its options.
void read_tuning(const SafetensorsReader& reader, TuningRecord& tuning) {
  const auto settings_in = [](const std::string& key) {
    if (!key.starts_with('{')) return key;
    TrainOptions options;
    options.merge_json(key);
    require(options.ranking.temperature && options.ranking.recency && options.lr && options.epochs,
            "a fit lacks its settings");
    return describe_settings(options);
  };
  parse_stored(reader, [&] {
    const bool is_version_3 = reader.metadata("tuning").empty();
    const auto stored = stored_json(reader, is_version_3 ? "position" : "tuning");
    tuning.rules = is_version_3 ? kLogRulesOfVersion3
                                : LogRules{stored.at("rules"), stored.at("shuffles_ties"),
                                           stored.value("heeds_order", false)};
    for (const auto& fit : stored.at("trials").items())
      fit.value().get_to(tuning.fits[settings_in(fit.key())]);
    if (!stored.at("is_final").get<bool>()) tuning.in_hand = settings_in(stored.at("fit"));
    if (!stored.at("validation").is_null()) stored.at("validation").get_to(tuning.chosen);
  });
}

}  // namespace

TrainOptions tune_ranking(Run& run, const RankingData& data, TuningRecord& tuning,
                          const Checkpoint* resumed) {
  const std::string resumed_fit = tuning.in_hand;
  const auto score = [&](const TrainOptions& complete) {
    tuning.in_hand = describe_settings(complete);
    const std::string& key = tuning.in_hand;
    if (const auto known = tuning.fits.find(key); known != tuning.fits.end()) return known->second;
    const double start = now_seconds();
    TwoTowers job(data, complete, run.device(), tuning);
    const Metrics& metrics = tuning.fits[key] =
        run.fit(job, key == resumed_fit ? resumed : nullptr).summaries[0].validation;
    run.note(fmt::format(
        "tuning fit {0} ({1}): validation recall@{2} {3:.4f} ndcg@{2} {4:.4f}, {5:.2f} s",
        tuning.fits.size(), key, kValidationTop, metrics.find("recall").value_or(0),
        metrics.find("ndcg").value_or(0), now_seconds() - start));
    return metrics;
  };
  const ChosenSettings chosen = choose_settings(tuning.given, data, score);
  tuning.in_hand.clear();
  if (chosen.validation) tuning.chosen = *chosen.validation;
  return chosen.complete;
}

RankingModel train_ranking(Run& run, const RankingSources& sources, const TrainOptions& given) {
  TuningRecord tuning{given};
  TrainOptions& options = tuning.given;
  options.columns.task = Task::ranking;
  std::optional<Checkpoint> resumed;
  if (!given.resume.empty()) {
    options = with_defaults_to_resume(resumed.emplace(given.resume, /*ranks=*/true), options);
    read_tuning(resumed->reader(), tuning);
  }
  std::shared_ptr<const RankingModel> earlier;
  if (!given.from.empty()) {
    earlier = std::make_shared<RankingModel>(
        Recommender::load(given.from, host_beside(run.device())).state());
    options = following(*earlier, options);
  }
  check_ranking_options(options);
  refuse_unused(given, options);
  if (run.group() == nullptr) options.precision = run.device()->options().precision;
  const RankingData data =
      load_ranking_data(sources, options, std::move(earlier), run.threads(), tuning.rules);
  for (const std::string& line : data.notes) run.note(line);

  const bool resumes_final_fit = resumed && tuning.in_hand.empty();
  if (resumed) {
    TrainOptions recorded = with_ranking_defaults(options, data);
    if (!resumes_final_fit) reopen_tuning(recorded, options, data);
    check_resumable(*resumed, options, recorded, run.fingerprint(data));
  }
  const TrainOptions complete = tune_ranking(run, data, tuning, resumed ? &*resumed : nullptr);
  TwoTowers job(data, complete, run.device(), tuning);
  if (resumes_final_fit) check_limits(*resumed, job);
  run.note(fmt::format(
      "model: {}, {}; {}", describe_model(complete),
      job.users().validates() ? "without the held-out interactions" : "on all interactions",
      describe_settings(complete)));
  run.fit(job, resumes_final_fit ? &*resumed : nullptr);
  return job.model();
}

Recommender Recommender::train(const Source& log, const TrainOptions& options,
                               const TrainHooks& hooks, std::shared_ptr<Device> device,
                               const std::optional<Source>& users,
                               const std::optional<Source>& items) {
  check_options(options);
  Run run(options,
          files_of_run(log, options)
              .reads(users.value_or(Source()).paths)
              .reads(items.value_or(Source()).paths),
          hooks, std::move(device));
  return Recommender(finished(train_ranking(run, {log, {users, items}}, options)));
}

}  // namespace weft
