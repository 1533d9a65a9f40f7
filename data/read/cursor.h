#pragma once

#include <algorithm>

#include "weft/support/text.h"

// Taking text from the front of a cell.
namespace weft {

inline bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

inline std::string_view take_while(std::string_view& text, bool (*test)(char)) {
  const auto taken =
      text.substr(0, std::find_if_not(text.begin(), text.end(), test) - text.begin());
  text.remove_prefix(taken.size());
  return taken;
}

/// A number of one to `most` digits, or -1. Any further digits stay.
inline int take_digits(std::string_view& text, size_t most) {
  int value = 0;
  size_t size = 0;
  for (; size < std::min(most, text.size()) && is_digit(text[size]); ++size) {
    value = 10 * value + (text[size] - '0');
  }
  text.remove_prefix(size);
  return size > 0 ? value : -1;
}

}  // namespace weft
