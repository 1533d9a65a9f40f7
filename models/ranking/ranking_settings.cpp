#include "weft/models/ranking/ranking_settings.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "weft/models/ranking/holding_out.h"
#include "weft/models/store/checkpoint.h"
#include "weft/models/tuning/defaults.h"
#include "weft/models/tuning/input_kinds.h"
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

void set_tower_defaults(TrainOptions& options, const RankingData& data) {
  const Catalogue& catalogue = *data.catalogue;
  const u64 users = catalogue.users.size();
  if (options.embedding_size.empty())
    options.embedding_size = {std::to_string(default_tower_width(catalogue))};
  set_if_empty(options.batch_size, std::max(std::clamp<u64>(std::bit_floor(users / 32), 16, 256),
                                            std::min<u64>(std::bit_floor(users / 512), 2048)));
  set_if_empty(options.ranking.negatives,
               std::clamp<u64>(std::bit_floor(catalogue.items.size() / 16), 512, 4096));
  options.ranking.window = options.ranking.blocks = std::nullopt;
  set_if_empty(options.dropout, 0.2);
  set_if_empty(options.id_dropout, 0.03);
  set_if_empty(options.ranking.temperature, first_temperature(catalogue.items.size()));
  set_if_empty(options.ranking.recency, data.is_timed ? 0.25 : 0);
}

u64 count_windows(const Histories& histories, u64 window) {
  u64 windows = 0;
  for (u64 user = 0; user < histories.users(); ++user)
    windows += ceil_div(histories.count(user), window);
  return windows;
}

void set_sequence_defaults(TrainOptions& options, const RankingData& data) {
  const Catalogue& catalogue = *data.catalogue;
  const u64 positions = catalogue.histories.items.size();
  // Where items have few interactions, dropout and a sharp softmax count for more than size does.
  const bool is_dense = positions >= 50 * u64{catalogue.items.size()};
  const bool is_ample = is_dense && positions >= 500'000;
  if (options.embedding_size.empty()) options.embedding_size = {is_ample ? "128" : "64"};
  set_if_empty(options.ranking.window, 50);
  set_if_empty(options.ranking.blocks, is_ample ? 2 : 1);
  const u64 in_step = std::clamp<u64>(positions / 32, 64, 2048);
  set_if_empty(options.batch_size, ceil_div(in_step * count_windows(catalogue.histories,
                                                                    options.ranking.window.value()),
                                            positions));
  set_if_empty(options.ranking.negatives, 512);
  set_if_empty(options.dropout, is_dense ? 0.2 : 0.4);
  set_if_empty(options.id_dropout, 0);
  set_if_empty(options.ranking.temperature, is_dense ? 0.09 : 0.07);
  set_if_empty(options.ranking.recency, 0.25);
}

/// Below so many interactions, a sequence model's fits are short enough to tune all its settings.
constexpr u64 kSmallLog = 60'000;

/// How long fits may be, by their arithmetic, so that a run is the same on any machine.
struct EpochLimits {
  u64 trial = 0;  ///< The length of the short ones.
  u64 usual = 0;  ///< Where tuning does not choose.
  u64 most = 0;

  EpochLimits(const TrainOptions& options, const RankingData& data) {
    const double effort = options.preset == Preset::fast   ? 0.25
                          : options.preset == Preset::best ? 4
                                                           : 1;
    if (is_sequence_model(options)) {
      set_for_sequences(options, data, effort);
    } else {
      set_for_towers(options, data, effort);
    }
  }

 private:
  void set_for_sequences(const TrainOptions& options, const RankingData& data, double effort) {
    constexpr double kFlopsInFit = 4.4e13;
    const double width = tower_width(options);
    // A block's weights, in squares of the width.
    const double squares = model_name(options) == "lstm" ? 13 : 8;
    const double epoch_flops =
        6 * width * static_cast<double>(data.catalogue->histories.items.size()) *
        (static_cast<double>(options.ranking.negatives.value()) +
         static_cast<double>(options.ranking.blocks.value()) * squares * width);
    usual = static_cast<u64>(std::clamp(effort * kFlopsInFit / epoch_flops, 2.0, 30.0));
    if (options.preset == Preset::fast) usual = std::min<u64>(usual, 15);
    if (data.earlier) usual = ceil_div(usual, 4);
    trial = std::clamp<u64>(usual / 2, 1, 10);
    most = effort > 1 || data.catalogue->histories.items.size() < kSmallLog ? 3 * usual : usual;
  }

  void set_for_towers(const TrainOptions& options, const RankingData& data, double effort) {
    constexpr double kFlopsInFit = 7e12;
    // Gathers and updates are bound by memory, and take as long as this many.
    constexpr double kFlopsForChosenElement = 330;
    constexpr u64 kLeastTrialSteps = 300;
    const Histories& all = data.catalogue->histories;
    const double epoch_flops =
        tower_width(options) *
        (6 * static_cast<double>(all.users() * options.ranking.negatives.value()) +
         kFlopsForChosenElement * static_cast<double>(all.items.size()));
    const u64 steps = ceil_div(all.users(), options.batch_size.value());
    const u64 ample = std::clamp<u64>(kLeastTrialSteps / steps, 10, 40);
    most = static_cast<u64>(
        effort * std::clamp(kFlopsInFit / epoch_flops, 8.0, 8 * static_cast<double>(ample)));
    if (data.earlier) most = ceil_div(most, 2);
    trial = std::clamp<u64>(most / (data.earlier ? 16 : 4), 2, ample);
    usual = data.earlier ? trial : std::min(most, 2 * trial);
  }
};

constexpr double kClearGain = 0.01;

/// Whether NDCG has risen by more than the share `margin`.
bool is_gain(const Metrics& now, const Metrics& before, double margin) {
  return now.find("ndcg") > before.find("ndcg").value_or(0) * (1 + margin);
}

class SettingSearch {
 public:
  SettingSearch(TrainOptions start, RunTuningFit run)
      : best_(std::move(start)), run_(run), metrics_(run(best_)) {}

  /// Keeps the change if it raises NDCG by more than the share `margin`.
  bool improves(FunctionRef<void(TrainOptions&)> change, double margin, bool keeps_recall = false) {
    TrainOptions changed = best_;
    change(changed);
    const Metrics metrics = run_(changed);
    if (!is_gain(metrics, metrics_, margin) ||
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

bool chooses_model(const TrainOptions& given, const RankingData& data) {
  return given.model.empty() && data.heeds_order;
}

enum class TuningGoal {
  settings,            ///< With nothing left open, no fit runs.
  settings_and_score,  ///< At least one does.
  score                ///< Only the first does.
};

ChosenSettings tune_model(const TrainOptions& given, const RankingData& data, RunTuningFit run,
                          TuningGoal goal) {
  const RankingOptions& ranking = given.ranking;
  TrainOptions start = with_ranking_defaults(given, data);
  const u64 untuned_epochs = start.epochs.value();
  const bool is_cheap =
      start.preset != Preset::fast && data.catalogue->histories.items.size() < kSmallLog;
  const bool tunes_all = goal != TuningGoal::score &&
                         (!is_sequence_model(start) || start.preset == Preset::best || is_cheap);
  const bool opens_trend = data.validated_present.trend && !ranking.trend;
  const bool opens_temperature = tunes_all && !ranking.temperature;
  const bool opens_recency = tunes_all && data.is_timed && !ranking.recency;
  const bool opens_rate = tunes_all && !given.lr && !given.table_lr;
  const bool opens_epochs = tunes_all && !given.epochs;
  if (goal == TuningGoal::settings &&
      !(opens_trend || opens_temperature || opens_recency || opens_rate || opens_epochs))
    return {start};

  const EpochLimits limits(start, data);
  start.epochs = std::min(limits.trial, given.epochs.value_or(limits.trial));
  SettingSearch search(start, run);
  if (opens_trend) {
    search.climb(
        [](TrainOptions & o) -> auto& { return o.ranking.trend; }, {0, 1, 1.5, 2, 3}, 0);
  }
  if (opens_temperature) {
    // Beside a trend the score hardly moves with it, and lists get far less personal as it rises.
    search.climb(
        [](TrainOptions & o) -> auto& { return o.ranking.temperature; },
        {kTemperatures.begin(), kTemperatures.end()},
        data.validated_present.trend ? kClearGain : 0);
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
  if (opens_epochs) {
    while (2 * search.epochs() <= limits.most && search.improves(lengthen, kClearGain, true)) {
    }
    while (search.epochs() > 1 && search.epochs() <= limits.trial && search.improves(shorten, 0)) {
    }
  }
  ChosenSettings chosen = search.chosen();
  if (!opens_epochs) chosen.complete.epochs = untuned_epochs;
  return chosen;
}

}  // namespace

void check_ranking_options(const TrainOptions& options) {
  const RankingOptions& ranking = options.ranking;
  require(!ranking.user.empty() && !ranking.item.empty(),
          "--task ranking needs --user and --item, which name two of the log's columns");
  if (!options.embedding_size.empty()) tower_width(options);
  require(!is_sequence_model(options) || !options.columns.split_by.empty(),
          "--model {} needs --split-by to name the time that orders each user's items",
          options.model);
}

TrainOptions with_stored_defaults(TrainOptions options) {
  // The keys of released journals have this name for the default.
  if (options.model.empty()) options.model = model_name({});
  return with_fixed_defaults(options);
}

TrainOptions following(const RankingModel& earlier, TrainOptions options) {
  TrainOptions stored = earlier.options;
  stored.embedding_size = {std::to_string(earlier.vectors.items.columns)};
  stored.model = model_name(stored);
  stored.ranking.recency = earlier.vectors.recency;
  // A later log may have its weights under another name, or be the first to have any.
  if (!options.columns.weight.empty()) stored.columns.weight = options.columns.weight;
  if (options.columns.split_by.empty()) options.columns.split_by = stored.columns.split_by;
  return options_from(stored, options);
}

TrainOptions with_ranking_defaults(const TrainOptions& given, const RankingData& data) {
  require(data.has_clock() || given.ranking.trend.value_or(0) == 0,
          "--trend needs times on a clock that all users share, and {}",
          data.earlier ? "the model of --from had none" : "those of --split-by are not");
  TrainOptions options = given;
  options.columns.task = Task::ranking;
  options.model = model_name(options);
  if (!options.schedule.has_value()) options.schedule = Schedule::linear;
  options = with_stored_defaults(options);
  (is_sequence_model(options) ? set_sequence_defaults : set_tower_defaults)(options, data);
  if (data.has_clock()) set_if_empty(options.ranking.trend, 1);
  set_if_empty(options.refit, validation_fraction(options).value_or(0) > 0);
  set_if_empty(options.hidden, std::vector<u64>());
  const auto has_vectors = [](const auto& side) {
    return side && has_mostly_vectors(side->data.schema);
  };
  set_if_empty(options.number_pieces, std::ranges::any_of(data.sides, has_vectors) ? 0 : 8);
  set_if_empty(options.optimizer, OptimizerKind::adam);
  const OptimizerKind kind = options.table_optimizer.value_or(options.optimizer.value());
  set_if_empty(options.lr,
               kind == OptimizerKind::adam || kind == OptimizerKind::adamw ? 0.02 : 0.16);
  set_if_empty(options.epochs, EpochLimits(options, data).usual);
  return options;
}

ChosenSettings choose_settings(const TrainOptions& given, const RankingData& data,
                               RunTuningFit run) {
  if (data.held_out.items.size() < kLeastHeldOut) return {with_ranking_defaults(given, data)};
  if (!chooses_model(given, data)) return tune_model(given, data, run, TuningGoal::settings);
  ChosenSettings best = tune_model(given, data, run, TuningGoal::settings_and_score);
  std::optional<TrainOptions> winner;
  // The LSTM is tried only where attention shows that the order matters.
  for (const char* const model : {"attention", "lstm"}) {
    TrainOptions other = given;
    other.model = model;
    other.ranking.trend = best.complete.ranking.trend;
    ChosenSettings chosen = tune_model(other, data, run, TuningGoal::score);
    if (!is_gain(chosen.validation.value(), best.validation.value(), kClearGain)) break;
    best = std::move(chosen);
    winner = other;
  }
  return winner ? tune_model(*winner, data, run, TuningGoal::settings_and_score) : best;
}

void reopen_tuning(TrainOptions& options, const TrainOptions& given, const RankingData& data) {
  reopen_tuned_settings(options, given);
  if (!chooses_model(given, data)) return;
  // These have defaults for each model.
  options.model = given.model;
  options.embedding_size = given.embedding_size;
  options.batch_size = given.batch_size;
  options.dropout = given.dropout;
  options.id_dropout = given.id_dropout;
  options.ranking = given.ranking;
}

std::string describe_model(const TrainOptions& complete) {
  if (!is_sequence_model(complete))
    return fmt::format("two towers of width {}", tower_width(complete));
  return fmt::format("{} of width {}, in {} over the latest {}", model_name(complete),
                     tower_width(complete), counted(complete.ranking.blocks.value(), "block"),
                     counted(complete.ranking.window.value(), "item"));
}

std::string describe_settings(const TrainOptions& complete) {
  const double recency = complete.ranking.recency.value();
  return fmt::format(
      "{}temperature {}{}{}, rate {}, {}",
      is_sequence_model(complete) ? model_name(complete) + ", " : "",
      complete.ranking.temperature.value(), recency > 0 ? fmt::format(", recency {}", recency) : "",
      complete.ranking.trend ? fmt::format(", trend {}", *complete.ranking.trend) : "",
      complete.table_lr.value_or(complete.lr.value()), counted(complete.epochs.value(), "epoch"));
}

}  // namespace weft
