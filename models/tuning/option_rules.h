#pragma once

#include "weft/models/options.h"

// What the table of options implies: refusals, and what a run takes from a stored config.
namespace weft {

/// Refuses values that cannot be right, before any data is read.
void check_options(const TrainOptions& options);

/// Refuses, by name, an option of `given` that can have no effect in a run with the options `run`.
void refuse_unused(const TrainOptions& given, const TrainOptions& run);

/// With the defaults that do not depend on the data written out, as a model stores them.
TrainOptions with_fixed_defaults(TrainOptions options);
/// Whether these came from a stored config, which lists options whether or not they had an effect.
bool is_stored_config(const TrainOptions& options);

/// `given`, with what --from keeps of a model's `stored` options. Throws if they conflict.
TrainOptions options_from(TrainOptions stored, const TrainOptions& given);

/// `given`, with a checkpoint's `stored` choices where it is silent, so that a run resumes as it
/// began even if the defaults have changed since.
TrainOptions options_resuming(TrainOptions stored, TrainOptions given);

}  // namespace weft
