#pragma once

#include "weft/models/store/checkpoint.h"

namespace weft {

/// Opens it, with advice if there is none.
Checkpoint open_checkpoint(const std::string& path);

/// With the choices that the checkpoint was made with, where `given` is silent.
TrainOptions with_defaults_to_resume(const TrainOptions& given);

/// How to load the rows. A checkpoint from a release that inferred columns by other rules brings
/// its own schema, unless the options that shape the data have changed.
LoadOptions load_options_to_resume(const TrainOptions& given);

/// Throws, naming what changed, unless a run continues the checkpoint's. `given` are its options as
/// the user gave them, `complete` those with the defaults, and `data` its rows.
void check_resumable(const Checkpoint& checkpoint, const TrainOptions& given,
                     const TrainOptions& complete, const TrainingData& data);

}  // namespace weft
