#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weft/runtime/base.h"

namespace weft {

using Notes = std::vector<std::string>;

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_blank(char c) { return c == ' ' || c == '\t'; }
constexpr bool is_letter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }

constexpr std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

/// Lowers ASCII letters alone, so that no locale matters.
std::string lowered(std::string_view text);

/// True if `word` is among the space-separated `words`.
bool is_one_of(std::string_view word, std::string_view words);

/// The trimmed pieces between separators, empty ones included.
std::vector<std::string> split_text(std::string_view text, std::string_view separator);

/// The entries of a list that a user typed; none for empty text. A comma is part of an entry if it
/// is in double quotes, follows a backslash, or is all that follows an =.
std::vector<std::string> split_list(std::string_view text);
/// Text that split_list() turns back into `entries`.
std::string joined_list(std::span<const std::string> entries);

/// Digits alone, as a number.
std::optional<u64> parse_count(std::string_view text);

/// With its control characters written out, as \x1b or \u009b, but for those in `spared`.
std::string escaped(std::string_view text, std::string_view spared = "");

/// `text` in quotes for a message: shortened, with control characters escaped.
std::string shown(std::string_view text);

/// Control characters become spaces, so that a name from a file cannot drive a terminal.
std::string printable(std::string text);

/// "a, b, c", cut short if there are very many.
std::string listed(std::span<const std::string> names);

/// "1 row", "2 rows".
std::string counted(u64 count, std::string_view noun);

}  // namespace weft
