#pragma once

#include <optional>

#include "weft/models/ranking/histories.h"
#include "weft/models/ranking/log_reader.h"

namespace weft {

/// A side file's columns, typed and encoded as any training file's are.
struct SideColumns {
  std::vector<std::string> ids;  ///< Of its rows.
  TrainingData data;
};

/// Takes the entries of `options` that are about this file's columns. Empty if it has only ids.
std::optional<SideColumns> encode_side_file(SideFile file, const std::string& id_column,
                                            const ColumnOptions& options, Threads& threads,
                                            Notes& notes);

/// Throws if an entry of `options` is about none of the side files' columns.
void check_side_options(const ColumnOptions& options, const std::vector<std::string>& side_columns,
                        const std::vector<std::string>& log_columns);

/// What a tower reads. Row 0 is someone or something unknown, and row 1 + i is id i. The first
/// table is that of the ids.
struct TowerInput {
  InputShape shape;
  std::vector<std::string> table_names;
  Dataset rows;

  bool has_side_columns() const { return shape.ids.fields.size() > 1 || shape.numbers > 0; }
};

/// An id that is not `trained` gets the out-of-vocabulary row, so its side columns alone speak.
TowerInput tower_input(const IdList& ids, FunctionRef<bool(u32)> trained,
                       const std::optional<SideColumns>& side);

}  // namespace weft
