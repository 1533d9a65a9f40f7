#pragma once

#include <limits>
#include <map>
#include <set>

#include "weft/data/read/rows.h"
#include "weft/models/options.h"
#include "weft/models/ranking/id_list.h"

// What the columns of files about users and items mean. read_typed_table() reads them.
namespace weft {

/// How a training log was read. Later logs are first taken to be like it.
struct LogFormat {
  std::vector<std::string> columns;
  Layout layout;
  std::map<std::string, bool> conventions;  ///< ColumnPlan::other_convention, where it showed.
  ReadingRules rules = ReadingRules::current;
  std::set<std::string> marker_ids;  ///< Words such as NA that were among its ids.
};

/// How to read a log.
struct LogReading {
  const TrainOptions& options;  ///< They name its columns.
  LogFormat earlier;
  bool is_test = false;      ///< It then has no times, and may lack the weights.
  std::string by;            ///< A column to keep as text.
  bool takes_times = false;  ///< Of a test log, if it has them.
};

struct LogRow {
  u32 user = 0;
  u32 item = 0;
  float weight = 1;
  u32 group = 0;  ///< Among Log::groups.
  double time = 0;
};

struct Log {
  std::string name;  ///< As messages show it.
  LogFormat format;
  std::vector<LogRow> rows;
  Dictionary groups;  ///< The values of LogReading::by.
};

Input rereadable(const Source& source);

/// Whether it has both the users' and the items' column.
bool is_log(const Input& input, const LogReading& reading, Threads& threads);

/// Adds the ids that are new to `users` and `items`. Rows that lack either are skipped, and a list
/// of items is a row for each.
Log read_log(Source source, const LogReading& reading, IdList& users, IdList& items,
             Threads& threads, Notes& notes);
Log read_log(const Input& input, const LogReading& reading, IdList& users, IdList& items,
             Threads& threads, Notes& notes);

/// The distinct ids in a column, in order. A file of one id to a line needs no header.
/// It replaces `notes`.
std::vector<std::string> read_ids(const Input& input, const std::string& column,
                                  const IdList& known, const LogFormat& log, Threads& threads,
                                  Notes& notes);

/// A file with a row for each user or item.
struct SideFile {
  std::string name;
  ReadOptions read;
  ReadingRules rules = ReadingRules::current;
  std::string id_column;
  std::vector<std::string> ids;
  std::vector<FrameColumn> columns;  ///< The others, as text.
};

/// Without a header, the ids are in the column that has the most of `known`.
SideFile read_side_file(const Source& source, const std::string& id_column, const IdList& known,
                        const LogFormat& log, Threads& threads, Notes& notes);

}  // namespace weft
