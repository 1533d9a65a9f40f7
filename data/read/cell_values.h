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
  std::array<bool, 256> starts_{};
};

/// A cell read under two conventions: a decimal point and a decimal comma for numbers, the day
/// first and the month first for dates. Each is NaN if the cell is not valid under it.
struct Readings {
  double usual = kNoValue;
  double other = kNoValue;

  bool valid() const { return !std::isnan(usual) || !std::isnan(other); }
};

/// Takes signs, exponents, infinity, grouped thousands, negatives as accountants write them, money
/// and percentages.
Readings read_number(std::string_view cell);

/// A bit for each currency sign in the cell.
u32 currencies_in(std::string_view cell);

/// Seconds since 1970 on the clock as written; a time zone is dropped. Only where a date
/// `is_expected` does it take what could be something else: YYYYMMDD, a Unix time, a
/// spreadsheet's day number, or a last part of two digits as the year.
Readings read_date(std::string_view cell, bool is_expected);

/// `whole` is the number itself, or for a date the days since 1970.
enum class ValuePart { whole, month, day, weekday, hour };
constexpr std::array<const char*, 5> kValuePartNames = {"", "month", "day", "weekday", "hour"};

/// NaN for NaN. Monday is weekday 1.
float date_part(double seconds, ValuePart part);

}  // namespace weft
