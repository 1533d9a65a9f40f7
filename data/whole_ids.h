#pragma once

#include <span>

#include "weft/data/raw_table.h"

namespace weft {

/// Judges whether a column of plain whole numbers holds ids, by how often each occurs, and if so
/// replaces the numbers with dictionary codes, as if they had been read as text.
bool recode_if_ids(RawColumn& column, std::span<const RawBlock> blocks);

}  // namespace weft
