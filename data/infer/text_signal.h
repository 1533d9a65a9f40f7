#pragma once

#include "weft/data/infer/raw_table.h"

namespace weft {

/// Whether the terms of some training texts predict the targets of others better than chance does.
bool terms_predict_targets(const RawTable& table, const RawColumn& column,
                           const RowSplit& held_out);

}  // namespace weft
