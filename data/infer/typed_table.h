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
TypedTable read_typed_table(const Input& input, const ColumnOptions& options, ReadingRules rules,
                            FunctionRef<std::shared_ptr<PageStore>()> make_store, Threads& threads);
/// The same for rows with no target, whose roles `assign` chooses. There may be no rows.
TypedTable read_typed_table(const Input& input, const Expectation& expected,
                            FunctionRef<ColumnRoles(Scanner&)> assign,
                            FunctionRef<std::shared_ptr<PageStore>()> make_store, Threads& threads);

}  // namespace weft
