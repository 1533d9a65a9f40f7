#pragma once

#include "weft/models/store/checkpoint.h"
#include "weft/models/training/job.h"

namespace weft {

/// `given`, with the choices that the checkpoint was made with where it is silent.
TrainOptions with_defaults_to_resume(const Checkpoint& checkpoint, const TrainOptions& given);

/// How to load the rows. A checkpoint from a release that inferred columns by other rules brings
/// its own schema, unless the options that shape the data have changed.
LoadOptions load_options_to_resume(const Checkpoint& checkpoint, const TrainOptions& given);

/// Throws, naming what changed, unless a run continues the checkpoint's. `given` are its options as
/// the user gave them, `complete` those with the defaults, and `found` is that of its data.
void check_resumable(const Checkpoint& checkpoint, const TrainOptions& given,
                     const TrainOptions& complete, const Fingerprint& found);

/// Throws if a job with these limits would have gone another way before the checkpoint.
void check_limits(const Checkpoint& checkpoint, const Job& job);

}  // namespace weft
