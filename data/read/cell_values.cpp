#include "weft/data/read/cell_values.h"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <chrono>

#include "weft/support/text.h"

namespace weft {
namespace {

constexpr double kDaySeconds = 86400;

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::string_view take_while(std::string_view& text, bool (*test)(char)) {
  const auto taken =
      text.substr(0, std::find_if_not(text.begin(), text.end(), test) - text.begin());
  text.remove_prefix(taken.size());
  return taken;
}

double plain_number(std::string_view text) {
  double value = 0;
  const auto [end, error] = fast_float::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return kNoValue;
  // 1e884741 is a hash, not infinity.
  return std::isinf(value) && is_digit(text.back()) ? kNoValue : value;
}

constexpr std::string_view kNumberSigns[] = {"%", "$", "€", "£", "¥", "₹"};

/// Takes a currency sign from either end, or a percent sign from the back.
std::string_view take_number_sign(std::string_view& text) {
  if (text.empty() || (is_digit(text.front()) && is_digit(text.back()))) return {};
  for (const std::string_view sign : kNumberSigns) {
    if (text.ends_with(sign)) {
      text.remove_suffix(sign.size());
    } else if (sign == "%" || !take_prefix(text, sign)) {
      continue;
    }
    if (text.ends_with("\u00a0")) text.remove_suffix(2);
    text = trimmed(text);
    return sign;
  }
  return {};
}

double written_number(std::string_view text, char decimal) {
  std::string plain;
  std::string_view sign = take_number_sign(text);
  if (text.size() > 2 && text.front() == '(' && text.back() == ')') {
    plain = "-";
    text = text.substr(1, text.size() - 2);
  } else if (text.size() > 1 && text.back() == '-') {
    plain = "-";
    text.remove_suffix(1);
  } else if (take_prefix(text, "-") || take_prefix(text, "\u2212")) {
    plain = "-";
  } else {
    take_prefix(text, "+");
  }
  if (sign.empty()) sign = take_number_sign(text);
  const std::string_view lead = take_while(text, is_digit);
  plain += lead;
  if (!lead.empty() && lead.size() <= 3 && lead[0] != '0') {
    for (const std::string_view mark : {decimal == '.' ? "," : ".", " ", "'", "\u00a0", "\u202f"}) {
      if (!text.starts_with(mark)) continue;
      while (take_prefix(text, mark)) {
        const std::string_view group = take_while(text, is_digit);
        if (group.size() != 3) return kNoValue;
        plain += group;
      }
      break;
    }
  }
  if (take_prefix(text, {&decimal, 1})) {
    plain += '.';
  } else if (lead.empty() || (!text.empty() && (text[0] | 0x20) != 'e')) {
    return kNoValue;
  }
  return plain_number(plain.append(text)) / (sign == "%" ? 100 : 1);
}

/// A number of one to `most` digits, or -1.
int take_digits(std::string_view& text, size_t most) {
  const std::string_view digits = take_while(text, is_digit);
  return digits.size() > most ? -1 : static_cast<int>(parse_count(digits).value_or(-1));
}

struct DateWord {
  int value = -1;
  size_t digits = 0;
  bool is_month_name = false;
};

DateWord take_date_word(std::string_view& text) {
  if (text.empty() || !is_letter(text[0])) {
    const size_t before = text.size();
    const int value = take_digits(text, 4);
    return {value, before - text.size()};
  }
  static constexpr std::string_view kMonths[] = {"january",   "february", "march",    "april",
                                                 "may",       "june",     "july",     "august",
                                                 "september", "october",  "november", "december"};
  const std::string name = lowered(take_while(text, is_letter));
  for (int month = 0; month < 12; ++month) {
    if (name.size() >= 3 && kMonths[month].starts_with(name)) return {month + 1, 0, true};
  }
  return {};
}

double seconds_at(int year, int month, int day) {
  if (month < 1 || month > 12 || day < 1 || day > 31) return kNoValue;
  const auto date = std::chrono::year(year) / month / day;
  return date.ok() ? std::chrono::sys_days(date).time_since_epoch().count() * kDaySeconds
                   : kNoValue;
}

double seconds_of_day(std::string_view text) {
  if (text.empty()) return 0;
  if (!take_prefix(text, "T") && !take_prefix(text, " ")) return kNoValue;
  int hour = take_digits(text, 2);
  const int minute = take_prefix(text, ":") ? take_digits(text, 2) : -1;
  const int second = take_prefix(text, ":") ? take_digits(text, 2) : 0;
  if (take_prefix(text, ".") || take_prefix(text, ",")) take_while(text, is_digit);
  if (hour < 0 || hour > 24 || minute < 0 || minute > 59 || second < 0 || second > 60) {
    return kNoValue;
  }
  const std::string rest = lowered(trimmed(text));
  if (rest == "am" || rest == "pm") {
    hour = hour % 12 + (rest == "pm" ? 12 : 0);
  } else if (!rest.empty() && !is_one_of(rest, "z utc gmt") &&
             rest.find_first_not_of("+-:0123456789") != std::string::npos) {
    return kNoValue;
  }
  return (hour * 60 + minute) * 60 + second;
}

double date_from_number(std::string_view cell) {
  double value = plain_number(cell);
  if (cell.size() == 8 && parse_count(cell)) {
    const auto digits = static_cast<int>(value);
    return seconds_at(digits / 10000, digits / 100 % 100, digits % 100);
  }
  // Spreadsheets count days from the end of 1899.
  constexpr double kSerialOf1970 = 25569;
  constexpr double kSerialOf2100 = 73051;
  if (value >= kSerialOf1970 && value < kSerialOf2100) {
    return std::round((value - kSerialOf1970) * kDaySeconds);
  }
  // Other small numbers are years far more often than days of January 1970.
  if (!(std::abs(value) >= 1e6 && std::abs(value) < 1e20)) return kNoValue;
  while (std::abs(value) >= 1e11) value /= 1000;
  return value;
}

}  // namespace

MissingCells::MissingCells(const std::optional<std::vector<std::string>>& words)
    : words_(words ? *words : split_text("? NA N/A n/a NaN nan NULL null #N/A <NA> \\N", " ")) {
  for (const std::string& word : words_) starts_[static_cast<unsigned char>(word[0])] = true;
}

bool MissingCells::is_word(std::string_view cell) const {
  return std::find(words_.begin(), words_.end(), cell) != words_.end();
}

Readings read_number(std::string_view cell) {
  const double value = plain_number(cell);
  if (std::isnan(value)) return {written_number(cell, '.'), written_number(cell, ',')};
  const size_t point = cell.find('.');
  if (point == std::string_view::npos) return {value, value};
  return {value, point + 4 == cell.size() ? written_number(cell, ',') : kNoValue};
}

u32 currencies_in(std::string_view cell) {
  u32 found = 0;
  for (size_t i = 1; i < std::size(kNumberSigns); ++i) {
    if (cell.find(kNumberSigns[i]) != std::string_view::npos) found |= 1U << i;
  }
  return found;
}

Readings read_date(std::string_view cell, bool is_expected) {
  if (const double seconds = is_expected ? date_from_number(cell) : kNoValue;
      !std::isnan(seconds)) {
    return {seconds, seconds};
  }
  std::array<DateWord, 3> words;
  std::string_view mark;
  for (size_t i = 0; i < words.size(); ++i) {
    if (i > 0) mark = take_while(cell, [](char c) { return c == ' ' || (c >= ',' && c <= '/'); });
    words[i] = take_date_word(cell);
    if (words[i].value < 0 || (i > 0 && mark.empty())) return {};
  }
  const auto& [a, b, c] = words;
  const double time = seconds_of_day(cell);
  if (a.digits == 4) {
    const double seconds = seconds_at(a.value, b.value, c.value) + time;
    return {seconds, seconds};
  }
  if (c.digits != 4 && (c.digits != 2 || !is_expected)) return {};
  const int year = c.digits == 4 ? c.value : c.value + (c.value < 69 ? 2000 : 1900);  // As POSIX.
  const double day_first = seconds_at(year, b.value, a.value) + time;
  const double month_first = seconds_at(year, a.value, b.value) + time;
  if (a.is_month_name) return {month_first, month_first};
  if (b.is_month_name || mark == ".") return {day_first, day_first};
  return {day_first, month_first};
}

float date_part(double seconds, ValuePart part) {
  if (std::isnan(seconds) || part == ValuePart::whole) {
    return static_cast<float>(seconds / kDaySeconds);
  }
  const double days = std::floor(seconds / kDaySeconds);
  if (part == ValuePart::hour) return std::floor((seconds - days * kDaySeconds) / 3600);
  const std::chrono::sys_days day{std::chrono::days(static_cast<int>(days))};
  if (part == ValuePart::weekday) return std::chrono::weekday(day).iso_encoding();
  const std::chrono::year_month_day date(day);
  return part == ValuePart::month ? static_cast<unsigned>(date.month())
                                  : static_cast<unsigned>(date.day());
}

}  // namespace weft
