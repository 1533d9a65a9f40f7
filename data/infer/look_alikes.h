#pragma once

#include "weft/data/infer/raw_table.h"

namespace weft {

/// Ids are compared byte for byte, so "Oslo" and "oslo." are two. In a column with few enough ids
/// to have been typed by people, points out the first such pair.
void note_look_alikes(const RawColumn& column, Notes& notes);

}  // namespace weft
