#include "weft/models/ranking/ranking_settings.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "weft/models/tuning/defaults.h"
#include "weft/models/tuning/option_values.h"
#include "weft/models/tuning/settings.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

/// Wider is better on all data tried, so memory sets the limit, or else a small catalogue.
u64 default_tower_width(const Catalogue& catalogue) {
  constexpr u64 kAmpleWeights = u64{1} << 26;
  const u64 rows = u64{catalogue.users.size()} + catalogue.items.size();
  return std::min(std::clamp<u64>(std::bit_floor(kAmpleWeights / rows), 64, 256),
                  std::clamp<u64>(std::bit_ceil(catalogue.items.size() / 8), 32, 256));
}

constexpr std::array kTemperatures{0.04, 0.053, 0.07, 0.09, 0.115, 0.15, 0.2, 0.26, 0.35, 0.5, 0.7};

/// The softmax needs logits of about log(items). A much sharper one learns the log by heart.
double first_temperature(u64 items) {
  const double ideal = 1.3 / std::log(static_cast<double>(items));
  return std::ranges::min(kTemperatures, {}, [&](double each) { return std::abs(each - ideal); });
}

/// How long fits may be, by their arithmetic, so that a run is the same on any machine.
struct EpochLimits {
  u64 trial = 0;  ///< The length of the short ones.
  u64 most = 0;

  EpochLimits(const TrainOptions& options, const RankingData& data) {
    constexpr double kFlopsInFit = 7e12;
    // Gathers and updates are bound by memory, and take as long as this many.
    constexpr double kFlopsForChosenElement = 330;
    constexpr u64 kLeastTrialSteps = 300;
    const Histories& all = data.catalogue->histories;
    const double epoch_flops =
        tower_width(options) *
        (6 * static_cast<double>(all.users() * options.ranking.negatives.value()) +
         kFlopsForChosenElement * static_cast<double>(all.items.size()));
    const double effort = options.preset == Preset::fast   ? 0.25
                          : options.preset == Preset::best ? 4
                                                           : 1;
    const u64 steps = ceil_div(all.users(), options.batch_size.value());
    const u64 ample = std::clamp<u64>(kLeastTrialSteps / steps, 10, 40);
    most = static_cast<u64>(
        effort * std::clamp(kFlopsInFit / epoch_flops, 8.0, 8 * static_cast<double>(ample)));
    if (data.earlier) most = ceil_div(most, 2);
    trial = std::clamp<u64>(most / (data.earlier ? 16 : 4), 2, ample);
  }
};

class SettingSearch {
 public:
  SettingSearch(TrainOptions start, RunTuningFit run)
      : best_(std::move(start)), run_(run), metrics_(run(best_)) {}

  /// Keeps the change if it raises NDCG by more than the share `margin`.
  bool improves(FunctionRef<void(TrainOptions&)> change, double margin, bool keeps_recall = false) {
    TrainOptions changed = best_;
    change(changed);
    const Metrics metrics = run_(changed);
    if (!(metrics.find("ndcg") > metrics_.find("ndcg").value_or(0) * (1 + margin)) ||
        (keeps_recall && metrics.find("recall") < metrics_.find("recall")))
      return false;
    best_ = std::move(changed);
    metrics_ = metrics;
    return true;
  }

  /// Walks along `values` from the one in use while that helps: down, or else up.
  void climb(FunctionRef<std::optional<double>&(TrainOptions&)> setting,
             const std::vector<double>& values, double margin) {
    const auto start = std::ranges::find(values, setting(best_).value()) - values.begin();
    for (const int direction : {-1, 1}) {
      auto at = start + direction;
      const auto move = [&](TrainOptions& options) { setting(options) = values[at]; };
      while (at >= 0 && at < std::ssize(values) && improves(move, margin)) at += direction;
      if (at != start + direction) return;
    }
  }

  u64 epochs() const { return best_.epochs.value(); }
  ChosenSettings chosen() const { return {best_, metrics_}; }

 private:
  TrainOptions best_;
  RunTuningFit run_;
  Metrics metrics_;
};

}  // namespace

void check_ranking_options(const TrainOptions& options) {
  const RankingOptions& ranking = options.ranking;
  require(!ranking.user.empty() && !ranking.item.empty(),
          "--task ranking needs --user and --item, which name two of the log's columns");
  if (!options.embedding_size.empty()) tower_width(options);
}

TrainOptions with_stored_defaults(TrainOptions options) {
  options.model = model_name(options);
  return with_fixed_defaults(options);
}

TrainOptions following(const RankingModel& earlier, TrainOptions options) {
  TrainOptions stored = earlier.options;
  stored.embedding_size = {std::to_string(earlier.vectors.items.columns)};
  stored.ranking.recency = earlier.vectors.recency;
  // A later log may have its weights under another name, or be the first to have any.
  if (!options.columns.weight.empty()) stored.columns.weight = options.columns.weight;
  if (options.columns.split_by.empty()) options.columns.split_by = stored.columns.split_by;
  return options_from(stored, options);
}

TrainOptions with_ranking_defaults(const TrainOptions& given, const RankingData& data) {
  const Catalogue& catalogue = *data.catalogue;
  const u64 users = catalogue.users.size();
  TrainOptions options = given;
  options.columns.task = Task::ranking;
  if (options.embedding_size.empty())
    options.embedding_size = {std::to_string(default_tower_width(catalogue))};
  if (!options.schedule.has_value()) options.schedule = Schedule::linear;
  options = with_stored_defaults(options);
  set_if_empty(options.refit, validation_fraction(options).value_or(0) > 0);
  set_if_empty(options.hidden, std::vector<u64>());
  set_if_empty(options.number_pieces, 8);
  set_if_empty(options.batch_size, std::max(std::clamp<u64>(std::bit_floor(users / 32), 16, 256),
                                            std::min<u64>(std::bit_floor(users / 512), 2048)));
  set_if_empty(options.ranking.negatives,
               std::clamp<u64>(std::bit_floor(catalogue.items.size() / 16), 512, 4096));
  set_if_empty(options.optimizer, OptimizerKind::adam);
  const OptimizerKind kind = options.table_optimizer.value_or(options.optimizer.value());
  set_if_empty(options.lr,
               kind == OptimizerKind::adam || kind == OptimizerKind::adamw ? 0.02 : 0.16);
  set_if_empty(options.dropout, 0.2);
  set_if_empty(options.id_dropout, 0.03);
  set_if_empty(options.ranking.temperature, first_temperature(catalogue.items.size()));
  set_if_empty(options.ranking.recency, data.is_timed ? 0.25 : 0);
  const EpochLimits limits(options, data);
  set_if_empty(options.epochs,
               data.earlier ? limits.trial : std::min(limits.most, 2 * limits.trial));
  return options;
}

ChosenSettings choose_settings(const TrainOptions& given, const RankingData& data,
                               RunTuningFit run) {
  // With fewer, a trial's score is mostly chance.
  constexpr u64 kLeastHeldOut = 50;
  constexpr double kClearGain = 0.01;
  const RankingOptions& ranking = given.ranking;
  const bool opens_recency = data.is_timed && !ranking.recency;
  const bool opens_rate = !given.lr && !given.table_lr;
  TrainOptions start = with_ranking_defaults(given, data);
  if (data.held_out.items.size() < kLeastHeldOut ||
      (ranking.temperature && !opens_recency && !opens_rate && given.epochs))
    return {start};

  const EpochLimits limits(start, data);
  start.epochs = std::min(limits.trial, given.epochs.value_or(limits.trial));
  SettingSearch search(start, run);
  if (!ranking.temperature) {
    search.climb(
        [](TrainOptions & o) -> auto& { return o.ranking.temperature; },
        {kTemperatures.begin(), kTemperatures.end()}, 0);
  }
  if (opens_recency) {
    search.climb(
        [](TrainOptions & o) -> auto& { return o.ranking.recency; }, {0.1, 0.25, 0.5, 0.75, 1, 1.5},
        0);
  }
  if (opens_rate) {
    // Short trials favour a high rate more than the final fit does.
    search.climb(
        [](TrainOptions & o) -> auto& { return o.lr; },
        {0.005, 0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.64, 1.28}, kClearGain);
  }
  // The final fit is as long as a trial was: past its best, a longer one soon loses recall.
  const auto lengthen = [](TrainOptions& o) { o.epochs = 2 * o.epochs.value(); };
  const auto shorten = [](TrainOptions& o) { o.epochs = o.epochs.value() / 2; };
  if (!given.epochs) {
    while (2 * search.epochs() <= limits.most && search.improves(lengthen, kClearGain, true)) {
    }
    while (search.epochs() > 1 && search.epochs() <= limits.trial && search.improves(shorten, 0)) {
    }
  }
  ChosenSettings chosen = search.chosen();
  if (given.epochs) chosen.complete.epochs = given.epochs;
  return chosen;
}

std::string describe_settings(const TrainOptions& complete) {
  const double recency = complete.ranking.recency.value();
  return fmt::format("temperature {}{}, rate {}, {}", complete.ranking.temperature.value(),
                     recency > 0 ? fmt::format(", recency {}", recency) : "",
                     complete.table_lr.value_or(complete.lr.value()),
                     counted(complete.epochs.value(), "epoch"));
}

}  // namespace weft
