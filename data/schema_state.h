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
  std::vector<float> range;         ///< Its first and last date in days; stored from version 3.
  /// The parts of a date that are left out where it lies outside `range`.
  std::vector<ValuePart> in_range_only;
  std::optional<TimeZone> zone;  ///< The clock that dates are put on, if training's had offsets.
  /// The day from which its days count. From 1970, a float's steps would be minutes, which is too
  /// coarse for the times of a few days.
  double first_day = 0;
  u32 dimensions = 0;  ///< Of vectors.

  bool is_outside_range(float days) const {
    return !range.empty() && (days < range.front() || days > range.back());
  }
};

struct SchemaTable {
  enum class Kind {
    ids,     ///< Row 1 + code is that id. The empty id is the missing one.
    hashed,  ///< Row 1 + hash % (rows - 1).
    values,  ///< Exact values of a number or of a date part, after the two rows below.
    cross,
    terms,  ///< As `ids`, for the terms of a column of ids that are texts.
  };
  static constexpr u32 kMissingRow = 1;
  static constexpr u32 kOtherRow = 2;
  static constexpr u32 kFirstValueRow = 3;

  std::string name;
  Kind kind = Kind::ids;
  u64 rows = 0;
  Dictionary ids;
  /// The plain spellings of the ids that have another, and their codes. Set by make_schema().
  TextMap<u32> plain_ids;
  std::vector<float> values;  ///< Rising.
  bool has_missing = false;   ///< Whether training saw a missing value.
  u64 common_terms = 0;  ///< The rows after these are of rare terms, which count twice in a bag.

  // Empty until a warm start.
  /// For each row, the number by which crosses and target encodings know its id, which stays when
  /// the row moves. Without them it is the row.
  std::vector<u32> serials;
  u64 serials_used = 0;
  std::vector<std::uint8_t> idle;  ///< For each row, the runs since a row had its id, up to 255.

  bool has_vocabulary() const { return kind == Kind::ids || kind == Kind::terms; }
  u32 serial_of(u32 row) const { return serials.empty() ? row : serials[row]; }
};

/// What an entry of SchemaTable::idle becomes after a run that did not have its id.
inline std::uint8_t one_run_later(const std::vector<std::uint8_t>& idle, u64 index) {
  return idle.empty() ? 1 : idle[index] + (idle[index] < UINT8_MAX ? 1 : 0);
}

/// A field without pooling, or else a number cut into equal ranges.
struct CrossInput {
  static constexpr u32 kBins = 16;
  static constexpr u32 kMostBins = 1024;
  bool is_number = false;
  u32 index = 0;
  u32 bins = kBins;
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
  /// Of a cross that had a row for each combination until its inputs grew: their ranges then. The
  /// combinations since are hashed into the rows after those.
  std::vector<u64> exact_ranges;
};

/// Maps knots[i] to -1 + 2 i / (knots.size() - 1), and is linear between them. The column may be
/// one of ids, which are then read as numbers too.
struct SchemaNumber {
  u32 column = 0;
  std::vector<float> knots;
  u32 component = 0;  ///< Of a vector.
};

/// What the training rows add up to, for each combination of ids that they had.
struct Tallies {
  std::vector<u32> keys;  ///< Rising.
  /// For each key, the rows' weight and then their weighted sum of each target value.
  std::vector<float> sums;
  std::vector<std::uint8_t> idle;  ///< Empty, or as SchemaTable::idle for each key.
  /// Keys are hashes, so their top bits all but say where they lie. Set by index_keys().
  std::vector<u32> starts = {0, 0};

  void index_keys();
  /// Empty for a key that no row had.
  std::span<const float> find(u32 key, u64 width) const;
};

/// The count and the mean targets of the training rows that have a combination of inputs.
struct TargetEncoding {
  std::string name;
  std::vector<CrossInput> inputs;
  std::shared_ptr<Tallies> tallies = std::make_shared<Tallies>();  ///< Fixed once it is shared.
  std::vector<std::vector<float>> knots;  ///< Of the count, and then of each mean.
  float count_of_unknown = 0;             ///< Where one of the ids is out of vocabulary.
};

struct Schema::State {
  static constexpr u64 kVersion = 4;
  static constexpr u64 kMostEncodingWidth = 4;
  u64 version = kVersion;
  ReadingRules rules = ReadingRules::current;  ///< They stay when it grows into a later version.
  Layout layout;
  /// Whether each column of numbers had a decimal comma, if the training file could tell.
  std::map<std::string, bool> decimal_commas;
  std::vector<std::string> source_columns;  ///< Those of the training data, used or not.
  std::vector<std::string> missing;
  std::vector<Target> targets;
  std::string weight;
  double weight_scale = 1;  ///< Weights are divided by it, so that they average 1.
  std::vector<SchemaColumn> columns;
  std::vector<SchemaTable> tables;
  std::vector<SchemaField> fields;
  std::vector<SchemaNumber> numbers;
  /// Their values follow `numbers` in a row.
  std::vector<TargetEncoding> encodings;
  std::vector<u32> encoding_classes;   ///< TargetValues::classes().
  std::vector<float> encoding_priors;  ///< TargetValues::means().
  InputShape shape;                    ///< Set by make_schema().

  [[gnu::visibility("hidden")]] u64 encoding_width() const { return 1 + encoding_priors.size(); }
  [[gnu::visibility("hidden")]] u64 number_count() const {
    return numbers.size() + encodings.size() * encoding_width();
  }
  /// Whether the field says if a date is in its column's range.
  [[gnu::visibility("hidden")]] bool tells_range(const SchemaField& field) const {
    return field.cross.empty() && field.part == ValuePart::whole &&
           columns[field.column].type == CellType::date;
  }

  [[gnu::visibility("hidden")]] bool has_terms(const SchemaField& field) const {
    return tables[field.table].kind == SchemaTable::Kind::terms;
  }

  /// The row of an id in a table of the kinds `ids` and `hashed`, or kReservedRow.
  [[gnu::visibility("hidden")]] u32 row_of_id(const SchemaTable& table, std::string_view id) const;
  [[gnu::visibility("hidden")]] std::optional<bool> decimal_comma(const std::string& column) const;

  /// How many values a cross's input can take.
  u64 range_of(CrossInput input) const;
  /// The product of its inputs' ranges, or kMaxTableRows if that is less.
  u64 combinations(const std::vector<CrossInput>& cross) const;
};

constexpr std::array<const char*, 4> kPoolingNames = {"none", "sum", "mean", "sqrtn"};

Schema make_schema(Schema::State state);

}  // namespace weft
