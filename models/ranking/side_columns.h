#pragma once

#include <optional>
#include <string>
#include <vector>

#include "weft/models/ranking/log_reader.h"

namespace weft {

/// A side file's columns, typed and encoded as any training file's are.
struct SideColumns {
  std::vector<std::string> ids;  ///< Of its rows.
  TrainingData data;
  std::string cells;  ///< The ids and the columns that the schema uses, as JSON.
};

/// What a model keeps of them for a warm start.
struct KeptColumns {
  Schema schema;
  std::string cells;
};

/// To and from KeptColumns::cells.
std::string side_cells_json(const SideFile& file);
SideFile side_cells_from_json(const std::string& text);

/// Takes the entries of `options` that are about this file's columns. Empty if it has only ids.
std::optional<SideColumns> encode_side_file(SideFile file, const ColumnOptions& options,
                                            Threads& threads, Notes& notes);

/// The earlier rows, with those of any newer file in their place, under the earlier schema and the
/// values that are new to it.
SideColumns continue_side_file(const KeptColumns& earlier, const std::optional<SideFile>& newer,
                               const ColumnOptions& options, Threads& threads, Notes& notes);

/// Throws if an entry of `options` is about none of the side files' columns.
void check_side_options(const TrainOptions& options, const std::vector<std::string>& side_columns,
                        const std::vector<std::string>& log_columns);

/// What a tower reads. Row 0 is someone or something unknown, and row 1 + i is id i. An id that is
/// not `trained` gets the out-of-vocabulary row, so its side columns alone speak.
Dataset tower_rows(const IdList& ids, FunctionRef<bool(u32)> trained,
                   const std::optional<SideColumns>& side);

}  // namespace weft
