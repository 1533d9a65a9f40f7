#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "weft/data/options.h"
#include "weft/data/schema.h"
#include "weft/runtime/threads.h"

namespace weft {

/// Text that repeats: row r holds texts[codes[r]], or no value if its code is negative.
struct CodedTexts {
  /// `lists` are ids joined by |. `numbers` are inferred too, but have points for decimal marks
  /// whatever the options say. `floats` are lists of them. ColumnOptions override this.
  enum class Meaning { inferred, ids, lists, numbers, floats };

  std::vector<std::int32_t> codes;
  std::vector<std::string> texts;
  Meaning meaning = Meaning::inferred;
  /// If this column is the target, the model keeps this for the caller, as its schema's `labels`.
  std::string labels;

  std::size_t size() const { return codes.size(); }
};

/// Dates and times, as NumPy and Arrow keep them.
struct Timestamps {
  static constexpr std::int64_t kNone = INT64_MIN;

  std::vector<std::int64_t> ticks;   ///< Since 1970; in UTC, if there are offsets.
  std::int64_t ticks_in_second = 1;  ///< A power of ten up to 10^9, or 0 if the ticks are days.
  /// Empty, or the seconds that each one's clock is ahead of UTC.
  std::vector<std::int32_t> offsets;
  std::string zone;  ///< Its name, if it has one.

  std::size_t size() const { return ticks.size(); }
};

/// Vectors: row r holds `values` from starts[r] up to starts[r + 1]. An empty one is missing.
template <class Float>
struct FloatLists {
  std::vector<Float> values;
  std::vector<std::int64_t> starts = {0};

  std::size_t size() const { return starts.size() - 1; }
};

struct ArrowColumn;

/// A column that stays in the memory of an Arrow table.
struct ArrowValues {
  std::shared_ptr<const ArrowColumn> column;
  std::size_t rows = 0;

  std::size_t size() const { return rows; }
};

/// A column in memory. A NaN or an empty string is a missing value.
struct FrameColumn {
  /// A frame's index counts only where it is named. So does a struct as a whole, which then takes
  /// the place of the columns NAME.MEMBER after it.
  enum class Role { data, index, group };

  std::string name;
  std::variant<std::vector<double>, std::vector<float>, std::vector<std::int64_t>,
               std::vector<std::string>, CodedTexts, Timestamps, ArrowValues, FloatLists<float>,
               FloatLists<double>>
      values;
  Role role = Role::data;
};

/// Raw rows: files or folders read as one set ("-" is standard input), or else columns in memory.
struct Source {
  std::vector<std::string> paths;
  std::shared_ptr<const std::vector<FrameColumn>> frame;
  ReadOptions read;
};

struct LoadOptions {
  ColumnOptions columns;
  /// The share of rows held out, unless `validation` is given. They add nothing to the schema.
  double validation_fraction = 0;
  std::optional<Source> validation;
  u64 seed = 0;
  /// Where encoded rows are kept on disk and reused. Empty keeps them in memory if they fit.
  std::string cache_directory;
  /// Encoded rows beyond this many bytes are kept on disk. 0 means half the free memory.
  u64 memory_budget = 0;
  /// Encodes with this schema, and learns none from the rows.
  std::optional<Schema> schema;
  /// With fewer rows than this, the held-out ones do add to the schema, for a model that is to be
  /// refitted on them.
  u64 schema_from_all_below = 0;

  struct Growth {
    u64 rows_before = 0;
    u64 forget_after = 0;     ///< Ids that so many growths in a row have not seen go; 0 keeps all.
    bool adds_inputs = true;  ///< For numbers beyond the range of those that it has.
    bool adds_classes = true;
  };
  /// Lets `schema` take in the rows' new ids, held-out rows' too.
  std::optional<Growth> growth;
  /// For a schema that is learnt. Only a run that resumes has others than the current ones.
  ReadingRules rules = ReadingRules::current;
};

struct TrainingData {
  Schema schema;
  Dataset train;
  Dataset validation;
  /// What the user should know: the format detected, rows skipped, doubtful columns. Those that
  /// tell of much being lost start with "warning: ".
  std::vector<std::string> notes;
  /// With ColumnOptions::split_by: for each training row, and then each held-out one, the share of
  /// all the rows that come before it in time, or in a random order of the groups.
  std::vector<float> places;
  bool places_are_times = false;
};

WEFT_API TrainingData load_training_data(const Source& source, const LoadOptions& options,
                                         Threads& threads);

/// A run of input rows, in order.
struct EncodedChunk {
  Dataset data;
  std::vector<std::vector<std::string>> kept;  ///< For each kept column, its raw cells.
};

struct EncodeOptions {
  /// Encodes targets and weights too, and skips rows that have no target.
  bool with_targets = false;
  std::vector<std::string> keep;
  std::string keep_flag = "--keep";  ///< What an error blames for a kept column that is absent.
};

struct EncodeSummary {
  u64 rows = 0;
  u64 rows_without_target = 0;
  std::vector<std::pair<std::string, u64>> unseen_ids;  ///< For each column that had any.
  std::vector<std::string> notes;                       ///< As TrainingData's.
  u64 rows_with_unknown_label = 0;                      ///< They are skipped.
};

/// Encodes `source` with an existing schema in constant memory, matching columns by name.
WEFT_API EncodeSummary encode_chunks(const Source& source, const Schema& schema,
                                     const EncodeOptions& options, Threads& threads,
                                     const std::function<void(const EncodedChunk&)>& consume);

}  // namespace weft
