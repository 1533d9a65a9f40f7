#pragma once

#include <limits>

#include "weft/data/load.h"
#include "weft/models/ranking/id_list.h"
#include "weft/support/text.h"

// Files about users and items, as columns.
namespace weft {

/// The names of a log's columns. The last two may be empty.
struct LogColumns {
  std::string user;
  std::string item;
  std::string weight;
  std::string time;
  std::vector<std::string> dates;  ///< As --dates takes them.
};

struct LogRow {
  u32 user = 0;
  u32 item = 0;
  float weight = 1;
  double time = 0;
};

struct Log {
  std::string name;  ///< As messages show it.
  std::vector<std::string> columns;
  std::vector<LogRow> rows;
};

/// Adds the ids that are new to `users` and `items`. Rows that lack either are skipped.
Log read_log(const Source& source, const LogColumns& columns, IdList& users, IdList& items,
             Threads& threads, Notes& notes);

/// The distinct ids in a column, in order. A file of one column may have another name or none.
std::vector<std::string> read_ids(const Source& source, const std::string& column,
                                  const IdList& known, Threads& threads, Notes& notes);

/// A file with a row for each user or item.
struct SideFile {
  std::string name;
  ReadOptions read;
  std::vector<std::string> ids;
  std::vector<FrameColumn> columns;  ///< The others, as text.
};

SideFile read_side_file(const Source& source, const std::string& id_column, Threads& threads,
                        Notes& notes);

}  // namespace weft
