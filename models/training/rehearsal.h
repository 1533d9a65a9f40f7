#pragma once

#include "weft/models/model.h"

namespace weft {

/// Today's rows, and copies of them whose targets are mostly what `start` predicts. Rows with new
/// ids come again without those, which teaches what to expect of an id that is unseen. All rows
/// come again with values from the old range of any extended_columns(), or that would be forgotten.
Dataset with_rehearsal(const Schema& before, const Model& start, const Dataset& today,
                       Threads& threads);

}  // namespace weft
