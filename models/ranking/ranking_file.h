#pragma once

#include <map>

#include "weft/models/ranking/ranking_model.h"
#include "weft/models/store/safetensors.h"
#include "weft/models/store/vector_rows.h"

// Ranking models on disk. docs/formats.md has the format.
namespace weft {

/// False for a file that cannot be read as a model at all, so that its usual reader says why.
bool is_ranking_file(const std::string& path);

/// Whether the task is ranking, or the model of --from is for that.
bool asks_for_ranking(const TrainOptions& options);

/// The model must outlive it.
SafetensorsWriter ranking_writer(const RankingModel& model);

/// A column's vectors at unit length, in pieces.
VectorRows vector_rows(const Recommender& model, std::string_view column);

}  // namespace weft
