#pragma once

#include "weft/models/ranking/ranking_model.h"

// From what a user asks of ranking to complete options.
namespace weft {

/// The length of the lists that validation scores.
constexpr u64 kValidationTop = 20;

/// Also refuses the options that mean nothing in ranking.
void check_ranking_options(const TrainOptions& options);

/// The form that models store, and that journals and checkpoints compare.
TrainOptions with_stored_defaults(TrainOptions options);

/// With the columns and the shape of an earlier model, where they are not given.
TrainOptions following(const RankingModel& earlier, TrainOptions options);

/// Complete options, with a first guess for whatever trials can choose better.
TrainOptions with_ranking_defaults(const TrainOptions& given, const RankingData& data);

struct ChosenSettings {
  TrainOptions complete;
  std::optional<RankingMetrics> validation;  ///< Empty if no trial was needed, or possible.
};

/// Trains on the rows that are not held out, and scores on those that are.
using RunTrial = FunctionRef<RankingMetrics(const TrainOptions& complete)>;

/// Chooses by trials the temperature, recency, rate and epochs that `given` leaves open. What it
/// tries depends on the scores alone, and never on the clock.
ChosenSettings choose_settings(const TrainOptions& given, const RankingData& data, RunTrial run);

/// "temperature 0.1, rate 0.02, 20 epochs".
std::string describe_settings(const TrainOptions& complete);

}  // namespace weft
