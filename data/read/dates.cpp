#include <fmt/format.h>

#include <chrono>

#include "weft/data/read/cell_values.h"
#include "weft/data/read/cursor.h"

namespace weft {
namespace {

constexpr double kDaySeconds = 86400;

/// A number of one to `most` digits, or -1. Any further digits stay.
int take_digits(std::string_view& text, size_t most) {
  int value = 0;
  size_t size = 0;
  for (; size < std::min(most, text.size()) && is_digit(text[size]); ++size) {
    value = 10 * value + (text[size] - '0');
  }
  text.remove_prefix(size);
  return size > 0 ? value : -1;
}

/// Takes one of `names`, or its first three letters or more, and returns its place from 1; or 0.
int take_name(std::string_view& text, std::initializer_list<std::string_view> names) {
  std::string_view rest = text;
  const std::string word = lowered(take_while(rest, is_letter));
  const auto* const found =
      std::ranges::find_if(names, [&](auto name) { return name.starts_with(word); });
  if (word.size() < 3 || found == names.end()) return 0;
  text = rest;
  return static_cast<int>(found - names.begin()) + 1;
}

std::string_view take_marks(std::string_view& text) {
  return take_while(text, [](char c) { return c == ' ' || (c >= ',' && c <= '/'); });
}

struct DateWord {
  int value = -1;
  size_t digits = 0;  ///< None in a month's name.
};

DateWord take_date_word(std::string_view& text) {
  if (text.empty() || !is_digit(text[0])) {
    const int month =
        take_name(text, {"january", "february", "march", "april", "may", "june", "july", "august",
                         "september", "october", "november", "december"});
    return {month > 0 ? month : -1};
  }
  const size_t before = text.size();
  const int value = take_digits(text, 4);
  const DateWord word{value, before - text.size()};
  if (!text.empty() && !is_letter(text[0]) && (text[0] & 0x80) == 0)
    return is_digit(text[0]) ? DateWord() : word;
  for (const char* ending : {"st", "nd", "rd", "th", "年", "月", "日", "년", "월", "일"}) {
    if (take_prefix(text, ending)) break;
  }
  return word;
}

double seconds_at(int year, int month, int day) {
  if (month < 1 || month > 12 || day < 1 || day > 31) return kNoValue;
  const auto date = std::chrono::year(year) / month / day;
  return date.ok() ? std::chrono::sys_days(date).time_since_epoch().count() * kDaySeconds
                   : kNoValue;
}

double compact_day(std::int64_t digits) {
  return seconds_at(static_cast<int>(digits / 10000), static_cast<int>(digits / 100 % 100),
                    static_cast<int>(digits % 100));
}

/// True for nothing, and for such as `Z`, `EST`, `+0000 UTC`, `GMT+0100 (CET)` and `Europe/Oslo`.
bool is_zone(std::string_view text) {
  text = text.substr(0, std::min(text.find_first_of("(["), text.find(" m=")));
  while (!(text = trimmed(text)).empty()) {
    const std::string_view name = take_while(text, is_letter);
    if (!name.empty() && text.starts_with('/')) return text.find(' ') == std::string_view::npos;
    const bool is_capitals = std::ranges::all_of(name, [](char c) { return c <= 'Z'; });
    if (name.size() > 5 || (!is_capitals && !is_one_of(name, "z utc gmt"))) return false;
    const auto offset =
        take_while(text, [](char c) { return is_digit(c) || c == '+' || c == '-' || c == ':'; });
    if (name.empty() && offset.empty()) return false;
  }
  return true;
}

/// `6:30`, `06.30.15,5`, `063015` or `6 PM`, and then perhaps a zone.
double clock_seconds(std::string_view text) {
  const auto take_part = [&] {
    if (text.size() > 1 && (text[0] == ':' || text[0] == '.') && is_digit(text[1]))
      text.remove_prefix(1);
    return std::max(take_digits(text, 2), 0);
  };
  int hour = take_digits(text, 2);
  const int minute = take_part();
  const int second = take_part();
  if (take_prefix(text, ".") || take_prefix(text, ",")) take_while(text, is_digit);
  if (hour < 0 || hour > 24 || minute > 59 || second > 60 || (!text.empty() && is_digit(text[0])))
    return kNoValue;
  if (!take_prefix(text, "\u202f")) text = trimmed(text);
  for (const std::string_view half : {"am", "pm", "a.m.", "p.m."}) {
    if (text.size() < 2 || lowered(text.substr(0, half.size())) != half) continue;
    if (text.size() > half.size() && is_letter(text[half.size()])) continue;
    hour = hour % 12 + (half[0] == 'p' ? 12 : 0);
    text.remove_prefix(half.size());
    break;
  }
  return is_zone(text) ? (hour * 60 + minute) * 60 + second : kNoValue;
}

/// The time in what follows a date.
double seconds_after_date(std::string_view text) {
  if (text.empty() || text == "Z" || text == ".") return 0;
  if (take_marks(text).empty() && !take_prefix(text, "T") && !take_prefix(text, ":") &&
      !take_prefix(text, "_")) {
    return kNoValue;
  }
  take_prefix(text, "at ");
  return clock_seconds(text);
}

/// Alone, a time must be plain, or scores and ranges would pass for times.
bool is_plain_clock(std::string_view text) {
  if (take_digits(text, 2) < 0 || !take_prefix(text, ":") || take_while(text, is_digit).size() != 2)
    return false;
  return text.empty() || text[0] == ':' ||
         text.find_first_of("0123456789") == std::string_view::npos;
}

double date_from_number(std::string_view cell) {
  double value = read_number(cell).usual;
  if (value >= 1e7 && value < 1e8 && value == std::trunc(value))
    return compact_day(std::llround(value));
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

/// A date of three words, or a month of two, and then perhaps a time.
Readings read_date_words(std::string_view cell, bool is_expected) {
  std::array<DateWord, 3> words;
  auto& [a, b, c] = words;
  std::string_view mark;
  for (size_t i = 0; i < words.size(); ++i) {
    if (i == 2 && cell.empty()) {
      const auto [year, month] = a.digits == 4 ? std::pair(a, b) : std::pair(b, a);
      const bool is_month =
          year.value >= 1900 && year.value < 2100 && mark != "." && month.digits != 1;
      const double seconds = is_month ? seconds_at(year.value, month.value, 1) : kNoValue;
      return {seconds, seconds};
    }
    // Cameras write 2024:01:31.
    if (i > 0 && !(a.digits == 4 && take_prefix(cell, ":"))) mark = take_marks(cell);
    if (i == 2 && a.digits == 0 && cell.size() > 12 && cell[2] == ':') {  // Jan 31 06:30:00 2024
      const auto year = static_cast<int>(parse_count(cell.substr(cell.size() - 4)).value_or(0));
      const double seconds =
          seconds_at(year, a.value, b.value) + clock_seconds(cell.substr(0, cell.size() - 5));
      return year > 0 ? Readings{seconds, seconds} : Readings();
    }
    words[i] = take_date_word(cell);
    if (words[i].value < 0) return {};
  }
  const double time = seconds_after_date(cell);
  if (a.digits == 4) {
    const double seconds = seconds_at(a.value, b.value, c.value) + time;
    return {seconds, seconds};
  }
  if (c.digits != 4 && (c.digits != 2 || !is_expected)) return {};
  const int year = c.digits == 4 ? c.value : c.value + (c.value < 69 ? 2000 : 1900);  // As POSIX.
  const double day_first = seconds_at(year, b.value, a.value) + time;
  const double month_first = seconds_at(year, a.value, b.value) + time;
  if (a.digits == 0) return {month_first, month_first};
  if (b.digits == 0 || mark.starts_with('.')) return {day_first, day_first};
  return {day_first, month_first};
}

}  // namespace

Readings read_date(std::string_view cell, bool is_expected) {
  if (cell.starts_with('[') && cell.ends_with(']')) cell = cell.substr(1, cell.size() - 2);
  std::string_view rest = cell;
  const std::string_view digits = take_while(rest, is_digit);
  const bool is_number =
      rest.find_first_not_of("0123456789.e+", digits.empty() ? 1 : 0) == rest.npos;
  double seconds = kNoValue;
  if (is_number ? is_expected && digits.size() == 14 && rest.empty() && cell[0] == '2'
                : digits.size() == 8) {
    const double time = is_number         ? clock_seconds(cell.substr(8))
                        : rest.size() > 4 ? seconds_after_date(rest)
                                          : kNoValue;
    seconds =
        compact_day(static_cast<std::int64_t>(parse_count(cell.substr(0, 8)).value_or(0))) + time;
  } else if (is_plain_clock(cell)) {
    seconds = clock_seconds(cell);
  } else if (is_number && is_expected) {
    seconds = date_from_number(cell);
  }
  if (!std::isnan(seconds)) return {seconds, seconds};
  if (digits.empty() && take_name(cell, {"monday", "tuesday", "wednesday", "thursday", "friday",
                                         "saturday", "sunday"}) > 0) {
    take_marks(cell);
  }
  return read_date_words(cell, is_expected);
}

bool append_date_text(std::string& text, double seconds) {
  namespace time = std::chrono;
  constexpr double kStartOfYear0 = -62167219200;
  constexpr double kStartOfYear10000 = 253402300800;
  if (!(seconds >= kStartOfYear0 && seconds < kStartOfYear10000)) return std::isnan(seconds);
  const time::sys_seconds moment{time::seconds(std::llround(std::floor(seconds)))};
  const auto day = time::floor<time::days>(moment);
  const time::year_month_day date(day);
  const time::hh_mm_ss clock(moment - day);
  fmt::format_to(std::back_inserter(text), "{:04}-{:02}-{:02} {:02}:{:02}:{:02}",
                 static_cast<int>(date.year()), static_cast<unsigned>(date.month()),
                 static_cast<unsigned>(date.day()), clock.hours().count(), clock.minutes().count(),
                 clock.seconds().count());
  return true;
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
