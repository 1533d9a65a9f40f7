#pragma once

#include <array>
#include <cmath>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weft/runtime/base.h"

namespace weft {

constexpr double kNoValue = std::numeric_limits<double>::quiet_NaN();

/// The text that all spellings of a value share, unless the cell is that text already: `2` for
/// `2.0`, `0.5` for `0.50`, `1` for `True`. Files and frames alike find ids, labels and markers of
/// no value through it when there is no exact match. `007` is a code, and no spelling of 7.
std::optional<std::string> plain_spelling(std::string_view cell);
/// The same for whole numbers alone. Training merges by this, as `3.1` and `3.10` may be versions.
std::string whole_spelling(std::string_view cell);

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

/// A bit for each currency sign in the cell.
u32 currencies_in(std::string_view cell);

/// Seconds since 1970 on the clock as written; a time zone is dropped, and a time alone is on
/// the first day. Only where a date
/// `is_expected` does it take what could be something else: YYYYMMDD, a Unix time, a
/// spreadsheet's day number, or a last part of two digits as the year.
Readings read_date(std::string_view cell, bool is_expected);
/// Appends text that read_date() takes, or nothing for NaN. False outside the years 0 to 9999.
bool append_date_text(std::string& text, double seconds);

/// `whole` is the number itself, or for a date the days since 1970.
enum class ValuePart { whole, month, day, weekday, hour };
constexpr std::array<const char*, 5> kValuePartNames = {"", "month", "day", "weekday", "hour"};
/// As users name the parts of a date.
constexpr std::array<std::string_view, 5> kDatePartNames = {"time", "month", "day", "weekday",
                                                            "hour"};

/// NaN for NaN. Monday is weekday 1.
float date_part(double seconds, ValuePart part);

}  // namespace weft
