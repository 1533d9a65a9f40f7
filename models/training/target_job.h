#pragma once

#include <optional>

#include "weft/models/training/run.h"

namespace weft {

/// A run's part in weft::train(). In a group the model goes to `options.out` alone, since no
/// process holds all of it.
std::optional<Model> train_on_targets(Run& run, const Source& source, const TrainOptions& options,
                                      const std::optional<Source>& validation = std::nullopt);

}  // namespace weft
