#pragma once

#include "weft/data/infer/statistics.h"
#include "weft/data/schema.h"

namespace weft {

/// Chooses the task, vocabularies and number encodings. It reads no row of `table`.
Schema decide_schema(const RawTable& table, const Statistics& statistics, const ColumnRoles& roles,
                     Threads& threads, Notes& notes);

}  // namespace weft
