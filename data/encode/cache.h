#pragma once

#include "weft/data/infer/raw_table.h"

namespace weft {

/// Reuses what `encode` gave before, or else keeps it in LoadOptions::cache_directory. The file's
/// name comes from the paths and the options, and it records a hash of every byte of the input, so
/// that a stale one is replaced. `validation` may be null. Both must have had keep_streams().
TrainingData through_cache(const Input& input, const Input* validation, const LoadOptions& options,
                           FunctionRef<TrainingData()> encode);

}  // namespace weft
