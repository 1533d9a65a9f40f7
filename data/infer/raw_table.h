#pragma once

#include <algorithm>
#include <bit>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "weft/data/infer/column_roles.h"
#include "weft/data/infer/evidence.h"
#include "weft/support/pages.h"

namespace weft {

/// How to read one column.
struct ColumnPlan {
  std::string name;
  CellType type = CellType::id;
  bool hashed = false;       ///< Ids are kept as hashes, with no dictionary.
  std::string separator;     ///< Between the ids of a list.
  bool with_number = false;  ///< Each id is read as a number too.
  /// The second convention of Readings: a decimal comma, or the month first.
  bool other_convention = false;
  std::optional<bool> given;       ///< The same, if a flag or the format says.
  std::optional<bool> remembered;  ///< The same, of the training file.
  bool is_written = false;         ///< StatedColumn::holds_numbers.
  u64 known_strays = 0;            ///< The words that training took for missing values.
  std::string unsigned_for;        ///< Of a target: the loss that allows no value below zero.
  std::optional<TimeZone> zone;    ///< Of dates. Without one they stay as they are written.
  double first_day = 0;            ///< SchemaColumn::first_day.
  bool is_exact = false;           ///< Its numbers order the rows, and so are kept as doubles.
  bool seeks_markers = false;      ///< See RawTable::marker_ids.
  // Of a multi-label target.
  bool has_printed_lists = false;  ///< Then no labels is [], and an empty cell is a null.
  u64 indicators = 0;              ///< The length of its lists, if they are 0 or 1 for each label.
  u32 dimensions = 0;              ///< Of vectors.

  bool has_ids() const { return type == CellType::id || type == CellType::list; }
  bool has_values() const { return (!has_ids() && type != CellType::vector) || with_number; }
  bool has_floats() const { return type == CellType::number && !is_exact; }
};

struct ReadPlan {
  std::vector<ColumnPlan> columns;
  std::vector<u32> targets;  ///< Rows that lack them all are skipped.
  std::optional<u32> weight;
  MissingCells missing;
  std::vector<std::string> keep;
  ReadingRules rules = ReadingRules::current;
};

struct RawColumn {
  ColumnPlan plan;
  u64 offset = 0;  ///< The words that the columns before it take in each row.
  ReadingRules rules = ReadingRules::current;
  bool is_target = false;
  Dictionary dictionary;  ///< Code 0 is the missing id.
  Evidence evidence;
  Tally bad_text;
  std::vector<float> numbers;  ///< By code, if the plan is with_number.
  /// Of a target: where each of the first codes of its dictionary was first seen.
  std::vector<std::string> label_places = std::vector<std::string>(1);

  void read_new_numbers();
};

/// A run of rows, column after column, then the ids of all lists. An id or a float takes one word.
/// A double takes two, as does a list: where its ids begin and end among the words. A vector takes
/// one for each component.
struct RawBlock {
  u64 first_row = 0;
  u64 rows = 0;
  std::span<u32> words;

  u32* cells(const RawColumn& column) const { return words.data() + column.offset * rows; }
  /// The codes of a row's list, or of its one id.
  std::span<const u32> ids(const RawColumn& column, u64 row) const {
    if (column.plan.type != CellType::list) return {cells(column) + row, 1};
    const u32* bounds = cells(column) + 2 * row;
    return words.subspan(bounds[0], bounds[1] - bounds[0]);
  }
  /// Whether a row has a value in a target's column. An empty list is one.
  bool has_target(const RawColumn& column, u64 row) const {
    if (column.plan.type == CellType::list) return cells(column)[2 * row] != 0;
    return column.plan.has_ids() ? cells(column)[row] != 0 : !std::isnan(value(column, row));
  }
  /// A number, or a date's instant in seconds. NaN if it is missing.
  double instant(const RawColumn& column, u64 row) const {
    if (column.plan.has_floats()) return std::bit_cast<float>(cells(column)[row]);
    if (column.plan.with_number) return column.numbers[cells(column)[row]];
    const u32* halves = cells(column) + 2 * row;
    return std::bit_cast<double>(u64{halves[1]} << 32 | halves[0]);
  }
  /// The same as a model reads it: a date is on the clock of its column's zone.
  double value(const RawColumn& column, u64 row) const {
    const double own = instant(column, row);
    if (column.plan.is_exact) return static_cast<float>(own);
    return column.plan.zone ? column.plan.zone->clock_at(own) : own;
  }
  /// What a SchemaNumber is made from: a number, a date's days, or a component of a vector.
  float number(const RawColumn& column, u64 row, u32 component) const {
    if (column.plan.type != CellType::vector) return part(column, row);
    return std::bit_cast<float>(cells(column)[row * column.plan.dimensions + component]);
  }
  /// A number, or a part of a date.
  float part(const RawColumn& column, u64 row, ValuePart part = ValuePart::whole) const {
    const double own = value(column, row);
    return column.plan.type == CellType::date ? date_part(own, part, column.plan.first_day)
                                              : static_cast<float>(own);
  }
};

/// For each row of a RawTable, whether it is held out of training.
using RowSplit = std::vector<bool>;

/// Rows that have been parsed but not yet encoded. They take about as much room as encoded rows,
/// and depend on no split, so any number of schemas can be learnt from them.
struct RawTable {
  RawTable(ReadPlan how, std::shared_ptr<PageStore> pages);

  /// Calls `visit(block, row)` for each row but those that are `held_out`, which may be empty.
  template <class Visit>
  void for_each_row(const Visit& visit, const RowSplit& held_out = {}) const {
    for (const RawBlock& block : blocks) {
      for (u64 row = 0; row < block.rows; ++row) {
        if (held_out.empty() || !held_out[block.first_row + row]) visit(block, row);
      }
    }
  }

  ReadPlan plan;
  std::vector<RawColumn> columns;
  u64 row_words = 0;
  std::vector<RawBlock> blocks;
  std::shared_ptr<PageStore> store;
  u64 rows = 0;
  Tally rows_without_target;
  std::vector<std::vector<std::string>> kept;
  /// The markers of no value, such as NA, that the columns which seek them hold as text.
  std::set<std::string> marker_ids;
  Oddities oddities;
  Layout layout;
};

/// Keeps rows in memory up to the options' budget, and beyond it on disk.
inline std::shared_ptr<PageStore> store_for(const LoadOptions& options) {
  const u64 budget = options.memory_budget > 0 ? options.memory_budget : available_memory() / 2;
  return std::make_shared<PageStore>(budget, options.cache_directory);
}

}  // namespace weft
