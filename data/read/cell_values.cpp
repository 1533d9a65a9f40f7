#include "weft/data/read/cell_values.h"

#include <fast_float/fast_float.h>

#include <algorithm>

#include "weft/data/read/cursor.h"

namespace weft {
namespace {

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

/// As pandas and Python print one: `3 days`, `-1 days +23:00:00.5`, `1 day, 2:03:04`, `P0DT1H2M3S`.
double duration_seconds(std::string_view text) {
  const auto take_number = [&](std::string_view ending) {
    const double number =
        plain_number(take_while(text, [](char c) { return is_digit(c) || c == '.' || c == '-'; }));
    return take_prefix(text, ending) ? number : kNoValue;
  };
  const bool is_iso = take_prefix(text, "P");
  double seconds = 86400 * take_number(is_iso ? "DT" : " day");
  if (!is_iso) take_prefix(text, "s");
  if (std::isnan(seconds) || text.empty()) return seconds;
  take_while(text, [](char c) { return c == ',' || c == ' ' || c == '+'; });
  seconds += 3600 * take_number(is_iso ? "H" : ":");
  seconds += 60 * take_number(is_iso ? "M" : ":");
  seconds += take_number(is_iso ? "S" : "");
  return text.empty() ? seconds : kNoValue;
}

}  // namespace

MissingCells::MissingCells(const std::optional<std::vector<std::string>>& words)
    : words_(words ? *words : split_text("? NA N/A n/a NaN nan NULL null #N/A <NA> \\N", " ")) {
  for (const std::string& word : words_) {
    const std::string& plain = plain_words_.emplace_back(plain_spelling(word).value_or(word));
    const std::string starts = plain == "1" ? "1tT" : plain == "0" ? "0fF-" : plain.substr(0, 1);
    for (const char start : starts) starts_[static_cast<unsigned char>(start)] = true;
  }
}

bool MissingCells::is_word(std::string_view cell) const {
  const std::optional<std::string> plain = plain_spelling(cell);
  return std::ranges::find(plain_words_, plain ? *plain : cell) != plain_words_.end();
}

Readings read_number(std::string_view cell) {
  const double value = plain_number(cell);
  if (std::isnan(value)) return {written_number(cell, '.'), written_number(cell, ',')};
  const size_t point = cell.find('.');
  if (point == std::string_view::npos) return {value, value};
  return {value, point + 4 == cell.size() ? written_number(cell, ',') : kNoValue};
}

Readings read_number(std::string_view cell, ReadingRules rules) {
  const Readings readings = read_number(cell);
  if (readings.valid() || rules < ReadingRules::schema4) return readings;
  if (const auto plain = with_ascii_digits(cell, rules)) return read_number(trimmed(*plain));
  const double seconds = duration_seconds(cell);
  return {seconds, seconds};
}

u32 currencies_in(std::string_view cell) {
  u32 found = 0;
  for (size_t i = 1; i < std::size(kNumberSigns); ++i) {
    if (cell.find(kNumberSigns[i]) != std::string_view::npos) found |= 1U << i;
  }
  return found;
}

}  // namespace weft
