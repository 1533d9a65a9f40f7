#pragma once

#include "weft/data/infer/column_roles.h"
#include "weft/data/read/cell_values.h"
#include "weft/data/schema.h"

namespace weft {

/// A column that the model reads.
struct SchemaColumn {
  std::string name;
  CellType type = CellType::id;
  std::string separator;
  std::optional<bool> month_first;  ///< Set if training was told, or could tell.
  u64 strays = 0;                   ///< The words among its numbers or dates in training.
};

struct SchemaTable {
  enum class Kind {
    ids,     ///< Row 1 + code is that id. The empty id is the missing one.
    hashed,  ///< Row 1 + hash % (rows - 1).
    values,  ///< Exact values of a number or of a date part, after the two rows below.
    cross,
  };
  static constexpr u32 kMissingRow = 1;
  static constexpr u32 kOtherRow = 2;
  static constexpr u32 kFirstValueRow = 3;

  static u64 hashed_row(std::string_view id, u64 buckets) {
    return 1 + static_cast<u32>(hash_bytes(id)) % buckets;
  }

  std::string name;
  Kind kind = Kind::ids;
  u64 rows = 0;
  Dictionary ids;
  /// The plain spellings of the ids that have another, and their codes. Set by make_schema().
  Dictionary plain_ids;
  std::vector<u32> plain_codes;
  std::vector<float> values;  ///< Rising.
  bool has_missing = false;   ///< Whether training saw a missing value.

  /// The code of the id, or else of another spelling of it, or Dictionary::kAbsent.
  u32 find_id(std::string_view id) const;
};

/// A field without pooling, or else a number cut into kBins equal ranges.
struct CrossInput {
  static constexpr u32 kBins = 16;
  bool is_number = false;
  u32 index = 0;
};

/// How training used a field: enough to generate rows that cost the same, and no more.
struct IdUsage {
  double skew = 1;        ///< See zipf_octaves().
  double ids_in_row = 1;  ///< The mean length of a bag.

  bool operator==(const IdUsage&) const = default;
};

struct SchemaField {
  u32 table = 0;
  u32 column = 0;  ///< Unused by a cross.
  Pooling pooling = Pooling::none;
  ValuePart part = ValuePart::whole;
  std::vector<CrossInput> cross;  ///< Fields among them come earlier than this one.
  std::optional<IdUsage> usage;   ///< The first release did not store it.
};

/// Maps knots[i] to -1 + 2 i / (knots.size() - 1), and is linear between them. The column may be
/// one of ids, which are then read as numbers too.
struct SchemaNumber {
  u32 column = 0;
  std::vector<float> knots;
};

struct Schema::State {
  static constexpr u64 kVersion = 2;
  /// Version 1 hashed ids as they were spelt, and counted rows of weight 0.
  u64 version = kVersion;
  Layout layout;
  /// Whether each column of numbers had a decimal comma, if the training file could tell.
  std::map<std::string, bool> decimal_commas;
  std::string labels;                       ///< CodedTexts::labels.
  std::vector<std::string> source_columns;  ///< Those of the training data, used or not.
  std::vector<std::string> missing;
  std::string target;
  Task task = Task::binary;
  std::vector<std::string> classes;
  double target_mean = 0;
  double target_scale = 1;
  std::string weight;
  double weight_scale = 1;  ///< Weights are divided by it, so that they average 1.
  std::vector<SchemaColumn> columns;
  std::vector<SchemaTable> tables;
  std::vector<SchemaField> fields;
  std::vector<SchemaNumber> numbers;
  InputShape shape;  ///< Set by make_schema().

  /// The row of an id in a table of the kinds `ids` and `hashed`, or kReservedRow.
  [[gnu::visibility("hidden")]] u32 row_of_id(const SchemaTable& table, std::string_view id) const;
  [[gnu::visibility("hidden")]] std::optional<bool> decimal_comma(const std::string& column) const;

  /// How many values a cross's input can take.
  u64 range_of(CrossInput input) const;
  /// The product of its inputs' ranges, or kMaxTableRows if that is less.
  u64 combinations(const std::vector<CrossInput>& cross) const;
};

Schema make_schema(Schema::State state);

/// Adds a field that crosses others, with a table of its own. Each combination has its own row if
/// they number no more than `buckets`; otherwise they are hashed.
void add_cross(Schema::State& state, std::string name, std::vector<CrossInput> inputs, u64 buckets);

}  // namespace weft
