#pragma once

#include <optional>

#include "weft/data/load.h"

namespace weft {

/// What "the same data" means to a checkpoint, a sweep's journal and the ranks of a job.
struct Fingerprint {
  u64 rows = 0;     ///< The encoded rows. Released files hold this hash, so it cannot change.
  u64 meaning = 0;  ///< See meaning_of().
  /// The files that the weights start from. Checkpoints up to version 3 may lack it.
  std::optional<u64> initial_weights;
};

Fingerprint fingerprint_of(const TrainingData& data, u64 initial_weights);

/// What encoded values stand for: the columns, vocabularies, classes and scales. Crosses and
/// target encodings follow from those and the rows, and add nothing.
u64 meaning_of(const Schema& schema);

/// The bytes of those paths that are regular files. A pipe can be read only once.
u64 hash_files(const std::vector<std::string>& paths);

}  // namespace weft
