#pragma once

#include "weft/data/infer/raw_table.h"
#include "weft/data/infer/scanner.h"

namespace weft {

/// Training data, read once, with the type of each column settled.
struct TypedTable {
  ColumnRoles roles;
  RawTable raw;
  Notes notes;
};

/// Guesses types from the first rows, and reads again if all of them prove a guess wrong. `input`
/// must have had keep_streams().
TypedTable read_typed_table(const Input& input, const LoadOptions& options, Threads& threads);
/// The same with the roles that `assign` chooses, for which there may be no target and no rows.
TypedTable read_typed_table(const Input& input, const Expectation& expected,
                            FunctionRef<ColumnRoles(Scanner&)> assign, const LoadOptions& options,
                            Threads& threads);

}  // namespace weft
