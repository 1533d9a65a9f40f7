#pragma once

#include "weft/data/infer/raw_table.h"
#include "weft/data/load.h"
#include "weft/data/schema_state.h"

// What a warm start adds to a schema.
namespace weft {

/// New ids, classes and numeric inputs come after the old ones. Crosses get room for the ids, and
/// dates widen their range.
/// `table` holds the rows as a SchemaReader of `schema` read them.
Schema grown_schema(const Schema& schema, const RawTable& table, const LoadOptions& options,
                    Threads& threads, Notes& notes);

/// The columns that have got an input for numbers or dates beyond their range.
std::vector<u32> extended_columns(const Schema& before, const Schema& after);

/// For each row of a grown table, the row that had its weights. For one that is new it is the
/// out-of-vocabulary row, which stood for it.
std::vector<u32> rows_before(const Schema::State& before, const Schema::State& after, u32 table);

}  // namespace weft
