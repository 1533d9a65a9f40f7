#pragma once

#include <string>

#include "weft/models/store/model_file.h"

namespace weft {

/// Where a run's checkpoints go: --checkpoint, or the file it resumed from, or beside the model.
/// Empty if it has none of these.
std::string checkpoint_path(const TrainOptions& options);

/// Identifies the encoded rows, so that a run resumes on the data it started with.
u64 fingerprint_of(const TrainingData& data);

/// Throws unless a run with these complete options and this data continues the checkpoint's.
void check_resumable(const ModelFile& checkpoint, const TrainOptions& options, u64 fingerprint);

}  // namespace weft
