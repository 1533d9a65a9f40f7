#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "weft/data/read/cell_values.h"
#include "weft/data/read/rows.h"

namespace weft {

struct CellPlace {
  const RowOrigin& origin;
  u64 line;
};

/// How many cells were of some kind, and the first of them.
struct Tally {
  u64 count = 0;
  std::string text;
  std::string place;

  void add(std::string_view cell, const CellPlace& where) {
    if (count++ > 0) return;
    text = cell;
    place = where.origin.place(where.line);
  }
  void merge(const Tally& later);
  /// "'abc' at 'a.csv' line 7".
  std::string example() const { return text.empty() ? place : shown(text) + " at " + place; }
};

/// What came of reading a column's cells as numbers, or as dates. Missing cells are not counted.
struct Evidence {
  u64 values = 0;
  Tally words;                              ///< Valid under neither convention of Readings.
  std::vector<std::string> distinct_words;  ///< The first kMostCodes + 1.
  Tally only_usual;
  Tally only_other;
  Tally ambiguous;                 ///< Valid under both, with different values.
  std::array<u64, 2> fractions{};  ///< Not whole numbers, under each convention.
  u64 decorated = 0;               ///< Anything more than a spelling of digits.
  bool has_commas = false;
  u32 currencies = 0;  ///< As currencies_in() gives them.
  Tally id_spellings;  ///< Digits that a number would lose: leading zeros, or over 15 of them.
  SeenOffsets offsets;

  static constexpr size_t kFewWords = 3;
  static constexpr size_t kMostCodes = 8;

  Readings add_number(std::string_view cell, const CellPlace& where) {
    u64 whole = 0;
    bool plain = cell.size() <= 15 && (cell[0] != '0' || cell.size() == 1);
    for (size_t i = 0; plain && i < cell.size(); ++i) {
      plain = is_digit(cell[i]);
      whole = whole * 10 + (cell[i] - '0');
    }
    if (!plain) return add_written_number(cell, where);
    ++values;
    const auto value = static_cast<double>(static_cast<std::int64_t>(whole));
    return {value, value};
  }
  Readings add(std::string_view cell, Readings readings, const CellPlace& where);
  void merge(const Evidence& later);

  /// True if the words, if any, are all like "None" or "-": no value, among numbers or dates.
  bool only_placeholders() const;
  /// True if the words are too many to be strays among the values.
  bool mostly_words() const;
  /// True if a few words recur among the numbers, as `a` and `b` do among zeros.
  bool words_are_codes() const;

 private:
  Readings add_written_number(std::string_view cell, const CellPlace& where);
  void remember_word(std::string_view word);
};

struct SampledCell {
  std::string_view text;
  CellPlace place;
};
/// Some cells of a column, none of them missing.
using Sample = std::vector<SampledCell>;

/// Reads them as dates if that is the type, and otherwise as numbers.
Evidence evidence_of(const Sample& sample, CellType type, bool dates_expected = true);

}  // namespace weft
