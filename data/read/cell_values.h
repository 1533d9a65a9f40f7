#pragma once

#include <array>
#include <cmath>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weft/data/options.h"
#include "weft/data/read/time_zone.h"
#include "weft/support/text.h"

namespace weft {

constexpr double kNoValue = std::numeric_limits<double>::quiet_NaN();

/// The text that all spellings of a value share, unless the cell is that text already: `2` for
/// `2.0`, `0.5` for `0.50`, `1` for `True`. Files and frames alike find ids, labels and markers of
/// no value through it when there is no exact match. `007` is a code, and no spelling of 7.
std::optional<std::string> plain_spelling(std::string_view cell);
/// The same for whole numbers alone, or else the cell.
std::string whole_spelling(std::string_view cell);

/// NFC, NFD, and NFKC without letter case.
enum class UnicodeForm { composed, decomposed, folded };
std::string normalized(std::string_view text, UnicodeForm form);

/// The id with its accents composed and no no-break space, or a number in ASCII, if that differs.
std::optional<std::string> composed_id(std::string_view id, ReadingRules rules);
/// That, or its plain_spelling(): what finds an id that has no exact match.
std::optional<std::string> plain_id(std::string_view id, ReadingRules rules);
/// The same but for fractions. Training merges by this, as `3.1` and `3.10` may be versions.
std::optional<std::string> merged_id(std::string_view id, ReadingRules rules);
/// What --hash-buckets makes of an id.
u32 hash_of_id(std::string_view id, ReadingRules rules);

/// The spellings of "no value". An empty cell is always one.
class MissingCells {
 public:
  explicit MissingCells(const std::optional<std::vector<std::string>>& words = std::nullopt);

  const std::vector<std::string>& words() const { return words_; }
  bool contains(std::string_view cell) const {
    return cell.empty() || (starts_[static_cast<unsigned char>(cell[0])] && is_word(cell));
  }

 private:
  bool is_word(std::string_view cell) const;

  std::vector<std::string> words_;
  std::vector<std::string> plain_words_;
  std::array<bool, 256> starts_{};
};

/// A cell read under two conventions: a decimal point and a decimal comma for numbers, the day
/// first and the month first for dates. Each is NaN if the cell is not valid under it.
struct Readings {
  double usual = kNoValue;
  double other = kNoValue;

  bool valid() const { return !std::isnan(usual) || !std::isnan(other); }
  /// The convention decides only where the cell itself does not.
  double under(bool other_convention) const {
    return (other_convention ? !std::isnan(other) : std::isnan(usual)) ? other : usual;
  }
};

/// Takes signs, exponents, infinity, grouped thousands, negatives as accountants write them, money
/// and percentages.
Readings read_number(std::string_view cell);
/// By the current rules it also takes the digits of any script, and a duration, as its seconds.
Readings read_number(std::string_view cell, ReadingRules rules);
/// With ASCII for other scripts' digits, spaces and full-width signs, if the rules allow and it has
/// any.
std::optional<std::string> with_ascii_digits(std::string_view cell, ReadingRules rules);

/// A bit for each currency sign in the cell.
u32 currencies_in(std::string_view cell);

/// Seconds since 1970 on the clock as written. A time alone is on the first day.
struct DateReadings : Readings {
  double fraction = 0;
  std::optional<int> offset;

  /// The instant. A time with no offset is in `zone`; without a zone, each stays as written.
  double instant(bool month_first, const std::optional<TimeZone>& zone, ReadingRules rules) const;
};

/// Only where a date `is_expected` does it take what could be something else: YYYYMMDD, a Unix
/// time, a spreadsheet's day number, or a last part of two digits as the year.
DateReadings read_date(std::string_view cell, bool is_expected,
                       ReadingRules rules = ReadingRules::current);
/// Appends an instant as ISO 8601, on the clock of `offset`. With no ticks in a second they are
/// days.
void append_date_text(std::string& text, std::int64_t ticks, std::int64_t ticks_in_second = 1,
                      std::optional<int> offset = {}, ReadingRules rules = ReadingRules::current);
/// Appends `.125`, or nothing for none.
void append_fraction_text(std::string& text, std::int64_t ticks, std::int64_t ticks_in_second);

/// The items of a list as Python, NumPy, JSON, R or SQL print one, if the cell is such.
std::optional<std::vector<std::string_view>> printed_items(std::string_view cell,
                                                           bool with_nulls = false);
/// Appends the items joined by |, or as a printed list if one has a | in it.
void append_list_text(std::string& text, std::span<const std::string> items, ReadingRules rules);

template <class Visit>
void for_each_item(std::string_view cell, std::string_view separator, ReadingRules rules,
                   const Visit& visit) {
  if (const auto items = rules < ReadingRules::schema4 ? std::nullopt : printed_items(cell)) {
    for (const std::string_view item : *items) visit(item);
    return;
  }
  for (size_t start = 0; start < cell.size();) {
    const size_t end = std::min(cell.find(separator, start), cell.size());
    if (const auto item = trimmed(cell.substr(start, end - start)); !item.empty()) visit(item);
    start = end + separator.size();
  }
}

/// `whole` is the number itself, or for a date the days since 1970.
enum class ValuePart { whole, month, day, weekday, hour };
constexpr std::array<const char*, 5> kValuePartNames = {"", "month", "day", "weekday", "hour"};
/// As users name the parts of a date.
constexpr std::array<std::string_view, 5> kDatePartNames = {"time", "month", "day", "weekday",
                                                            "hour"};

/// NaN for NaN. Monday is weekday 1, and the whole date counts from `first_day`.
float date_part(double seconds, ValuePart part, double first_day = 0);

}  // namespace weft
