#pragma once

#include <map>

#include "weft/models/ranking/ranking_model.h"
#include "weft/models/store/safetensors.h"
#include "weft/models/store/vector_rows.h"

// Ranking models and their checkpoints on disk. docs/formats.md has the format.
namespace weft {

/// False for a file that cannot be read as a model at all, so that its usual reader says why.
bool is_ranking_file(const std::string& path);

/// The model must outlive it.
SafetensorsWriter ranking_writer(const RankingModel& model);

/// A column's vectors at unit length, in pieces.
VectorRows vector_rows(const Recommender& model, std::string_view column);

/// Where a run stands. With the matrices of the fit in hand, this is all that resuming needs.
struct RankingPosition {
  TrainOptions given;
  u64 fingerprint = 0;
  std::map<std::string, RankingMetrics> trials;  ///< Those that ended, by their complete options.
  std::string fit;                               ///< The complete options of the one in hand.
  bool is_final = false;
  std::optional<RankingMetrics> validation;  ///< Of the trial that the final fit follows.
  u64 step = 0;
  StepLoss epoch_loss;
};

SafetensorsWriter checkpoint_writer(const RankingPosition& position, Device& device,
                                    const std::vector<NamedMatrix>& state);

struct RankingCheckpoint {
  explicit RankingCheckpoint(const std::string& path);

  SafetensorsReader reader;
  RankingPosition position;
};

}  // namespace weft
