#pragma once

#include "weft/data/infer/raw_table.h"

// From the ids that columns hold to the rows of a table.
namespace weft {

/// How often each code occurs in the rows that are not held out.
std::vector<u64> count_ids(const RawTable& table, const RawColumn& column,
                           const RowSplit& held_out = {});

/// Merges the spellings of each id, and orders those that reach `min_count` by falling count, so
/// that the rows used most lie together, and then by their text.
Dictionary rank_ids(const Dictionary& ids, std::vector<u64> counts, u64 min_count,
                    ReadingRules rules);

/// "Oslo" and "oslo." are two ids. In a column with few enough ids to have been typed by people,
/// points out the first such pair.
void note_look_alikes(const RawColumn& column, Notes& notes);

}  // namespace weft
