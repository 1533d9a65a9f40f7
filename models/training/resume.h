#pragma once

#include "weft/models/store/checkpoint.h"

namespace weft {

/// Throws, naming what changed, unless a run continues the checkpoint's. `given` are its options as
/// the user gave them, `complete` those with the defaults, and `fingerprint` that of its data.
void check_resumable(const Checkpoint& checkpoint, const TrainOptions& given,
                     const TrainOptions& complete, u64 fingerprint);

}  // namespace weft
