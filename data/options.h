#pragma once

#include <optional>
#include <string>
#include <vector>

#include "weft/data/dataset.h"

namespace weft {

/// A model reads cells as they were read when it was trained, so each way is named after the first
/// version of the schema that had it.
enum class ReadingRules {
  /// Hashes ids as they are spelt, counts rows of weight 0, and takes Parquet's times as stored.
  schema1 = 1,
  /// Drops zones and fractions of a second, joins structs, and knows no printed lists, nulls, text
  /// or vectors.
  schema2 = 2,
  schema4 = 4,
  current = schema4
};

/// How files are laid out. What is left empty is detected.
struct ReadOptions {
  std::string format;     ///< "text", "jsonl", "libsvm", "libfm", "libffm" or "parquet".
  std::string separator;  ///< The characters themselves, or "tab".
  std::string encoding;   ///< Any name that iconv knows.
  std::string decimal;    ///< "." or ",".
  std::optional<bool> header;
  std::optional<u64> skip_lines;
  std::optional<std::vector<std::string>> missing;  ///< Cells that mean "no value".
  /// NAME=dmy or NAME=mdy, for new rows. In training, ColumnOptions::dates says it.
  std::vector<std::string> dates;
};

/// What columns mean. Those not named are inferred. Lists hold column names; where an entry takes
/// a value it is written NAME=VALUE, and a bare VALUE applies to every column it can.
struct ColumnOptions {
  std::string target;  ///< One name, or several joined by commas.
  std::optional<Task> task;
  std::string weight;
  std::vector<std::string> categorical;
  std::vector<std::string> numeric;
  std::vector<std::string> ignore;
  std::vector<std::string> dates;
  std::vector<std::string> multi_valued;  ///< NAME, or NAME=SEPARATOR.
  std::vector<std::string> pooling;       ///< "sum", "mean" or "sqrtn", for multi-valued columns.
  std::vector<std::string> min_count;     ///< Rarer ids share the out-of-vocabulary row.
  std::vector<std::string> hash_buckets;
  std::vector<std::string> cross;  ///< Each A*B or A*B*C.
  std::vector<std::string> share;  ///< Each A+B: columns that use one table.
  /// Validation takes the latest rows of this date or number, or whole groups of this id.
  std::string split_by;
  /// Each joins some of time, month, day, weekday and hour by +. `ignore` takes NAME.PART too.
  std::vector<std::string> date_parts;
  // In these, NAME is a target.
  std::vector<std::string> tasks;
  std::vector<std::string> loss;
  std::vector<std::string> positive;
  std::vector<std::string> class_weight;  ///< Each value is "balanced" or LABEL=WEIGHT.

  std::vector<std::string> text;  ///< Columns to split into words.
};

}  // namespace weft
