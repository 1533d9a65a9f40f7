#include "weft/support/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <utility>

namespace weft {
namespace {

/// U+0080 to U+009F, which terminals obey as they do escape sequences.
bool starts_with_wide_control(std::string_view text) {
  return text.size() > 1 && text[0] == '\xc2' && (text[1] & 0xe0) == 0x80;
}

}  // namespace

std::string lowered(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (is_letter(c)) c |= 0x20;
  }
  return result;
}

bool is_one_of(std::string_view word, std::string_view words) {
  while (true) {
    const size_t end = words.find(' ');
    if (words.substr(0, end) == word) return true;
    if (end == std::string_view::npos) return false;
    words.remove_prefix(end + 1);
  }
}

std::vector<std::string> split_text(std::string_view text, std::string_view separator) {
  std::vector<std::string> pieces;
  while (true) {
    const size_t end = text.find(separator);
    pieces.emplace_back(trimmed(text.substr(0, end)));
    if (end == std::string_view::npos) return pieces;
    text.remove_prefix(end + separator.size());
  }
}

std::vector<std::string> split_list(std::string_view text) {
  if (trimmed(text).empty()) return {};
  std::vector<std::string> entries(1);
  size_t kept = 0;  // The entry's length without its trailing blanks.
  for (size_t at = 0; at < text.size(); ++at) {
    std::string& entry = entries.back();
    const std::string_view rest = text.substr(at);
    const bool starts_name = kept == 0 || is_one_of(entry.substr(kept - 1, 1), "= * +");
    const size_t close = rest[0] == '"' && starts_name ? rest.find('"', 1) : rest.npos;
    if (close != rest.npos) {
      entry += rest.substr(1, close - 1);
      at += close;
    } else if (rest.starts_with("\\,")) {
      entry += text[++at];
    } else if (rest[0] == ',' && !(entry.ends_with('=') && (rest == "," || rest[1] == ','))) {
      entry.resize(std::exchange(kept, 0));
      entries.emplace_back();
      continue;
    } else if (is_blank(rest[0])) {
      if (kept > 0) entry += rest[0];
      continue;
    } else {
      entry += rest[0];
    }
    kept = entry.size();
  }
  entries.back().resize(kept);
  return entries;
}

std::string joined_list(std::span<const std::string> entries) {
  std::string text;
  for (const std::string& entry : entries) {
    if (&entry != entries.data()) text += ',';
    for (const char c : entry) text += c == ',' ? "\\," : std::string(1, c);
  }
  return text;
}

std::optional<u64> parse_count(std::string_view text) {
  u64 count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return count;
}

std::string escaped(std::string_view text, std::string_view spared) {
  std::string result;
  result.reserve(text.size());
  for (; !text.empty(); text.remove_prefix(1)) {
    const auto byte = static_cast<unsigned char>(text[0]);
    if (starts_with_wide_control(text)) {
      text.remove_prefix(1);
      result += fmt::format("\\u{:04x}", static_cast<unsigned char>(text[0]));
    } else if ((byte < 0x20 || byte == 0x7f) && spared.find(text[0]) == std::string_view::npos) {
      result += fmt::format("\\x{:02x}", byte);
    } else {
      result += text[0];
    }
  }
  return result;
}

std::string shown(std::string_view text) {
  size_t size = std::min<size_t>(text.size(), 60);
  while (size > 0 && size < text.size() && (text[size] & 0xc0) == 0x80) --size;
  return "'" + escaped(text.substr(0, size)) + (size < text.size() ? "...'" : "'");
}

std::string printable(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return c < 0x20 || c == 0x7f; }, ' ');
  return escaped(text);
}

std::string listed(std::span<const std::string> names) {
  constexpr size_t kMost = 60;
  std::string result;
  for (size_t i = 0; i < std::min(names.size(), kMost); ++i) {
    const std::string name = shown(names[i]);
    result += (i > 0 ? ", " : "") + name.substr(1, name.size() - 2);
  }
  if (names.size() > kMost) result += fmt::format(" and {} more", names.size() - kMost);
  return result;
}

std::string counted(u64 count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace weft
