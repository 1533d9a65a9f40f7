#include <fmt/format.h>

#include <chrono>

#include "weft/data/read/cell_values.h"
#include "weft/data/read/cursor.h"

namespace weft {
namespace {

constexpr double kDaySeconds = 86400;
/// The calendar repeats, weekdays included, so any year can be moved into <chrono>'s range.
constexpr std::int64_t kCycleYears = 400;
constexpr std::int64_t kCycleDays = 146097;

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

/// Of the abbreviations that have one usual meaning.
std::optional<int> offset_called(std::string_view name) {
  static constexpr std::pair<int, std::string_view> kHoursAhead[] = {
      {0, "Z z UT UTC utc GMT gmt WET"},
      {-8, "PST"},
      {-7, "PDT MST"},
      {-6, "MDT CST"},
      {-5, "CDT EST"},
      {-4, "EDT"},
      {1, "CET BST WEST"},
      {2, "CEST EET"},
      {3, "EEST MSK"},
      {8, "HKT SGT"},
      {9, "JST KST"},
      {10, "AEST"},
      {11, "AEDT"},
      {12, "NZST"},
      {13, "NZDT"}};
  for (const auto& [hours, names] : kHoursAhead) {
    if (is_one_of(name, names)) return 3600 * hours;
  }
  return std::nullopt;
}

/// What a time has besides its whole seconds.
struct TimeDetails {
  double fraction = 0;
  std::optional<int> offset;
  std::string_view zone;
};

/// True for nothing, and for such as `Z`, `EST`, `+0000 UTC`, `GMT+0100 (CET)` and `Europe/Oslo`.
bool read_zone(std::string_view text, TimeDetails& details) {
  text = text.substr(0, std::min(text.find_first_of("(["), text.find(" m=")));
  while (!(text = trimmed(text)).empty()) {
    details.zone = text;
    const std::string_view name = take_while(text, is_letter);
    if (!name.empty() && text.starts_with('/')) return text.find(' ') == std::string_view::npos;
    details.zone = {};
    const bool is_capitals = std::ranges::all_of(name, [](char c) { return c <= 'Z'; });
    if (name.size() > 5 || (!is_capitals && !is_one_of(name, "z utc gmt"))) return false;
    auto digits =
        take_while(text, [](char c) { return is_digit(c) || c == '+' || c == '-' || c == ':'; });
    if (name.empty() && digits.empty()) return false;
    if (const auto offset = take_offset(digits); offset || !details.offset)
      details.offset = offset ? offset : offset_called(name);
  }
  return true;
}

/// `6:30`, `06.30.15,5`, `063015` or `6 PM`, and then perhaps a zone.
double clock_seconds(std::string_view text, TimeDetails& details) {
  const auto take_part = [&] {
    if (text.size() > 1 && (text[0] == ':' || text[0] == '.') && is_digit(text[1]))
      text.remove_prefix(1);
    return std::max(take_digits(text, 2), 0);
  };
  int hour = take_digits(text, 2);
  const int minute = take_part();
  const int second = take_part();
  if (take_prefix(text, ".") || take_prefix(text, ",")) {
    const std::string_view digits = take_while(text, is_digit).substr(0, 9);
    details.fraction = parse_count(digits).value_or(0) / std::pow(10.0, digits.size());
  }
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
  return read_zone(text, details) ? (hour * 60 + minute) * 60 + second : kNoValue;
}

/// The time in what follows a date.
double seconds_after_date(std::string_view text, TimeDetails& details) {
  if (text.empty() || text == "Z" || text == ".") return 0;
  if (take_marks(text).empty() && !take_prefix(text, "T") && !take_prefix(text, ":") &&
      !take_prefix(text, "_")) {
    return kNoValue;
  }
  take_prefix(text, "at ");
  return clock_seconds(text, details);
}

/// Alone, a time must be plain, or scores and ranges would pass for times.
bool is_plain_clock(std::string_view text) {
  if (take_digits(text, 2) < 0 || !take_prefix(text, ":") || take_while(text, is_digit).size() != 2)
    return false;
  return text.empty() || text[0] == ':' ||
         text.find_first_of("0123456789") == std::string_view::npos;
}

double date_from_number(std::string_view cell, TimeDetails& details) {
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
  details.offset = 0;
  return value;
}

/// A date of three words, or a month of two, and then perhaps a time.
Readings read_date_words(std::string_view cell, bool is_expected, TimeDetails& details) {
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
      const double seconds = seconds_at(year, a.value, b.value) +
                             clock_seconds(cell.substr(0, cell.size() - 5), details);
      return year > 0 ? Readings{seconds, seconds} : Readings();
    }
    words[i] = take_date_word(cell);
    if (words[i].value < 0) return {};
  }
  const double time = seconds_after_date(cell, details);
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

Readings read_whole_seconds(std::string_view cell, bool is_expected, TimeDetails& details) {
  if (cell.starts_with('[') && cell.ends_with(']')) cell = cell.substr(1, cell.size() - 2);
  std::string_view rest = cell;
  const std::string_view digits = take_while(rest, is_digit);
  const bool is_number =
      rest.find_first_not_of("0123456789.e+", digits.empty() ? 1 : 0) == rest.npos;
  double seconds = kNoValue;
  if (is_number ? is_expected && digits.size() == 14 && rest.empty() && cell[0] == '2'
                : digits.size() == 8) {
    const double time = is_number         ? clock_seconds(cell.substr(8), details)
                        : rest.size() > 4 ? seconds_after_date(rest, details)
                                          : kNoValue;
    seconds =
        compact_day(static_cast<std::int64_t>(parse_count(cell.substr(0, 8)).value_or(0))) + time;
  } else if (is_plain_clock(cell)) {
    seconds = clock_seconds(cell, details);
  } else if (is_number && is_expected) {
    seconds = date_from_number(cell, details);
  }
  if (!std::isnan(seconds)) return {seconds, seconds};
  if (digits.empty() && take_name(cell, {"monday", "tuesday", "wednesday", "thursday", "friday",
                                         "saturday", "sunday"}) > 0) {
    take_marks(cell);
  }
  return read_date_words(cell, is_expected, details);
}

/// The quotient rounded down, and what is left.
std::pair<std::int64_t, std::int64_t> floor_divided(std::int64_t value, std::int64_t by) {
  const std::int64_t left = value % by;
  return left < 0 ? std::pair(value / by - 1, left + by) : std::pair(value / by, left);
}

}  // namespace

DateReadings read_date(std::string_view cell, bool is_expected, ReadingRules rules) {
  // A week, as pandas writes it, counts as its first day.
  if (rules >= ReadingRules::schema4 && cell.size() == 21 && cell[10] == '/' && cell[15] == '-')
    cell = cell.substr(0, 10);
  TimeDetails details;
  DateReadings date{read_whole_seconds(cell, is_expected, details)};
  if (!date.valid()) {
    if (rules < ReadingRules::schema4) return {};
    if (const auto plain = with_ascii_digits(cell, rules)) return read_date(*plain, is_expected);
    // Perhaps +12000-01-31 or -0044-03-15.
    const bool is_negative = take_prefix(cell, "-");
    const bool has_sign = is_negative || take_prefix(cell, "+");
    const std::string_view digits = take_while(cell, is_digit);
    if (!(has_sign || is_expected) || digits.size() < 4 || digits.size() > 8 || cell.size() < 6 ||
        cell[0] != '-' || cell[3] != '-')
      return {};
    const auto year = static_cast<std::int64_t>(parse_count(digits).value_or(0));
    const auto [cycles, left] = floor_divided((is_negative ? -year : year) - 2000, kCycleYears);
    const std::string near = fmt::format("{}{}", 2000 + left, cell);
    date.usual = date.other =
        read_date_words(near, false, details).usual + kDaySeconds * kCycleDays * cycles;
    details.zone = {};
  }
  date.fraction = details.fraction;
  date.offset = details.offset;
  if (const auto zone = date.offset ? std::nullopt : TimeZone::named(details.zone))
    date.offset = zone->offset_at(zone->instant_of(date.under(false)));
  return date;
}

double DateReadings::instant(bool month_first, const std::optional<TimeZone>& zone,
                             ReadingRules rules) const {
  double seconds = under(month_first);
  if (rules < ReadingRules::schema4) return seconds;
  if (zone) seconds = offset ? seconds - *offset : zone->instant_of(seconds);
  // 9999-12-31 23:59:59.999999 must not round up into the next day.
  return std::min(seconds + fraction, std::nextafter(seconds + 1, seconds));
}

void append_fraction_text(std::string& text, std::int64_t ticks, std::int64_t ticks_in_second) {
  if (ticks == 0) return;
  fmt::format_to(std::back_inserter(text), ".{:09}", ticks * (1'000'000'000 / ticks_in_second));
  while (text.ends_with("000")) text.resize(text.size() - 3);
}

void append_date_text(std::string& text, std::int64_t ticks, std::int64_t ticks_in_second,
                      std::optional<int> offset, ReadingRules rules) {
  namespace time = std::chrono;
  const auto [seconds, fraction] = floor_divided(ticks, std::max<std::int64_t>(ticks_in_second, 1));
  const auto [utc_days, utc_second] = floor_divided(seconds, ticks_in_second > 0 ? 86400 : 1);
  const auto [more_days, second] = floor_divided(utc_second + offset.value_or(0), 86400);
  const auto [cycles, day] = floor_divided(utc_days + more_days, kCycleDays);
  const time::year_month_day date{time::sys_days(time::days(day))};
  const std::int64_t year = static_cast<int>(date.year()) + kCycleYears * cycles;
  const auto out = std::back_inserter(text);
  fmt::format_to(out, "{}{:04}-{:02}-{:02}",
                 year < 0      ? "-"
                 : year > 9999 ? "+"
                               : "",
                 std::abs(year), static_cast<unsigned>(date.month()),
                 static_cast<unsigned>(date.day()));
  if (ticks_in_second == 0 && rules >= ReadingRules::schema4) return;
  fmt::format_to(out, " {:02}:{:02}:{:02}", second / 3600, second / 60 % 60, second % 60);
  if (rules < ReadingRules::schema4) return;
  append_fraction_text(text, fraction, ticks_in_second);
  if (offset) text += offset_text(*offset);
}

float date_part(double seconds, ValuePart part, double first_day) {
  if (std::isnan(seconds) || part == ValuePart::whole) {
    return static_cast<float>(seconds / kDaySeconds - first_day);
  }
  const double days = std::floor(seconds / kDaySeconds);
  if (part == ValuePart::hour) return std::floor((seconds - days * kDaySeconds) / 3600);
  const std::chrono::sys_days day{std::chrono::days(std::llround(days) % kCycleDays)};
  if (part == ValuePart::weekday) return std::chrono::weekday(day).iso_encoding();
  const std::chrono::year_month_day date(day);
  return part == ValuePart::month ? static_cast<unsigned>(date.month())
                                  : static_cast<unsigned>(date.day());
}

}  // namespace weft
