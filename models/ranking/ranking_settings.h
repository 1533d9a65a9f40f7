#pragma once

#include "weft/models/ranking/ranking_data.h"

// From what a user asks of ranking to complete options.
namespace weft {

/// Refuses options with which no ranking model can be trained.
void check_ranking_options(const TrainOptions& options);

/// The form that models store, and that journals and checkpoints compare.
TrainOptions with_stored_defaults(TrainOptions options);

/// With the columns and the shape of an earlier model, where they are not given.
TrainOptions following(const RankingModel& earlier, TrainOptions options);

/// Complete options, with a first guess for whatever tuning can choose better.
TrainOptions with_ranking_defaults(const TrainOptions& given, const RankingData& data);

struct ChosenSettings {
  TrainOptions complete;
  std::optional<Metrics> validation;  ///< Empty if no tuning was needed, or possible.
};

/// Trains on the rows that are not held out, and scores on those that are.
using RunTuningFit = FunctionRef<Metrics(const TrainOptions& complete)>;

/// Chooses by short fits the model, trend, temperature, recency, rate and epochs that `given`
/// leaves open. What it tries depends on the scores alone, and never on how long a fit takes.
ChosenSettings choose_settings(const TrainOptions& given, const RankingData& data,
                               RunTuningFit run);

/// Puts back what was given of all that tuning may choose.
void reopen_tuning(TrainOptions& options, const TrainOptions& given, const RankingData& data);

/// "two towers of width 64".
std::string describe_model(const TrainOptions& complete);
/// "temperature 0.1, rate 0.02, 20 epochs".
std::string describe_settings(const TrainOptions& complete);

}  // namespace weft
