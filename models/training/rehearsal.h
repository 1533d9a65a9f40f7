#pragma once

#include "weft/models/model.h"

namespace weft {

/// Today's rows, and as many again with values from the old range of the extended_columns(), whose
/// targets are what `start` predicts. Without them, learning the new range would undo the old one.
Dataset with_rehearsal(const Schema& before, const Model& start, const Dataset& today,
                       Threads& threads);

}  // namespace weft
