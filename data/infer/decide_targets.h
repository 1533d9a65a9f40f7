#pragma once

#include "weft/data/infer/statistics.h"
#include "weft/data/target.h"

namespace weft {

/// Each target's task, and its classes or its scale. Classes come from all rows, held out or not,
/// so that each can be scored.
std::vector<Target> decide_targets(const RawTable& table, const Statistics& statistics,
                                   const ColumnRoles& roles, Notes& notes);

}  // namespace weft
