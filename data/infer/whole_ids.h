#pragma once

#include "weft/data/infer/raw_table.h"

namespace weft {

/// Judges whether a column of plain whole numbers holds ids, by how often each occurs, and if so
/// replaces the numbers with dictionary codes, as if they had been read as text.
bool recode_if_ids(RawColumn& column, const RawTable& table);

/// True if much of a sample is a few large, odd numbers, as employee or product codes are. A
/// measure of that size repeats only at round values, or where its neighbours do too.
bool recur_like_codes(std::vector<u64> sample);

}  // namespace weft
