// The spellings that are one id.
#include <unicode/normalizer2.h>
#include <unicode/uchar.h>
#include <unicode/utf8.h>

#include "weft/data/read/cell_values.h"
#include "weft/data/read/cursor.h"
#include "weft/data/read/dictionary.h"

namespace weft {
namespace {

bool is_ascii(std::string_view text) {
  return std::ranges::none_of(text, [](char c) { return (c & 0x80) != 0; });
}

/// ICU sorts a run of combining marks in quadratic time, so one that no language has is cut.
std::int32_t size_of_next_piece(const icu::Normalizer2& normalizer, std::string_view text) {
  constexpr std::int32_t kPieceBytes = 1024;
  const auto size = static_cast<std::int32_t>(std::min<size_t>(text.size(), 3 * kPieceBytes));
  if (size <= kPieceBytes) return size;
  std::int32_t end = kPieceBytes;
  U8_SET_CP_START(reinterpret_cast<const std::uint8_t*>(text.data()), 0, end);
  for (std::int32_t next = end; end < std::min(size, 2 * kPieceBytes); end = next) {
    UChar32 character = 0;
    U8_NEXT(text.data(), next, size, character);
    if (character < 0 || normalizer.hasBoundaryBefore(character)) break;
  }
  return end;
}

}  // namespace

std::optional<std::string> plain_spelling(std::string_view cell) {
  if (cell.size() < 3) return std::nullopt;
  if (!is_digit(cell.back())) {
    if ((cell.back() | 0x20) != 'e') return std::nullopt;
    if (is_one_of(cell, "true True TRUE")) return "1";
    return is_one_of(cell, "false False FALSE") ? std::optional<std::string>("0") : std::nullopt;
  }
  // Nearly every id leaves here.
  if (cell.back() != '0' && cell.end()[-2] != '+' && cell.end()[-3] != '+') return std::nullopt;
  std::string_view rest = cell;
  take_prefix(rest, "-");
  const std::string_view whole = take_while(rest, is_digit);
  if (rest.empty() || whole.empty() || (whole[0] == '0' && whole.size() > 1)) return std::nullopt;
  if (whole.size() == 1 && rest.find('+') != std::string_view::npos) {  // R writes 1e+05.
    const double value = read_number(cell).usual;
    if (!(std::abs(value) < 1e15) || value != std::trunc(value)) return std::nullopt;
    return std::to_string(static_cast<std::int64_t>(value));
  }
  const char mark = rest[0];
  rest.remove_prefix(1);
  const bool may_be_thousands = rest.size() == 3 && whole.size() <= 3 && whole != "0";
  if (cell.back() != '0' || may_be_thousands || !std::ranges::all_of(rest, is_digit))
    return std::nullopt;
  const size_t kept = rest.find_last_not_of('0') + 1;
  if (mark != '.' && (mark != ',' || kept > 0)) return std::nullopt;
  const std::string_view plain =
      cell.substr(0, cell.size() - rest.size() - 1 + (kept > 0 ? kept + 1 : 0));
  return std::string(plain == "-0" ? "0" : plain);
}

std::string whole_spelling(std::string_view cell) {
  const std::optional<std::string> plain = plain_spelling(cell);
  return plain && plain->find('.') == std::string::npos ? *plain : std::string(cell);
}

std::string normalized(std::string_view text, UnicodeForm form) {
  using icu::Normalizer2;
  UErrorCode status = U_ZERO_ERROR;
  const Normalizer2* const normalizer =
      form == UnicodeForm::composed     ? Normalizer2::getNFCInstance(status)
      : form == UnicodeForm::decomposed ? Normalizer2::getNFDInstance(status)
                                        : Normalizer2::getNFKCCasefoldInstance(status);
  if (normalizer == nullptr) throw std::bad_alloc();
  std::string result;
  icu::StringByteSink<std::string> sink(&result);
  while (!text.empty()) {
    const std::int32_t size = size_of_next_piece(*normalizer, text);
    normalizer->normalizeUTF8(0, {text.data(), size}, sink, nullptr, status);
    text.remove_prefix(size);
  }
  return result;
}

std::optional<std::string> with_ascii_digits(std::string_view cell, ReadingRules rules) {
  if (rules < ReadingRules::schema4 || is_ascii(cell)) return std::nullopt;
  // NFKC as a whole would make 102 of 10².
  std::string plain;
  for (std::int32_t at = 0, size = cell.size(); at < size;) {
    const std::int32_t start = at;
    UChar32 character = 0;
    U8_NEXT(cell.data(), at, size, character);
    const std::string_view own = cell.substr(start, at - start);
    if (const int digit = u_charDigitValue(character); digit >= 0) {
      plain += static_cast<char>('0' + digit);
    } else if (u_charType(character) == U_SPACE_SEPARATOR) {
      plain += ' ';
    } else {
      const bool is_wide = u_getIntPropertyValue(character, UCHAR_DECOMPOSITION_TYPE) == U_DT_WIDE;
      plain += is_wide ? normalized(own, UnicodeForm::folded) : own;
    }
  }
  return plain == cell ? std::nullopt : std::optional(plain);
}

std::optional<std::string> composed_id(std::string_view id, ReadingRules rules) {
  if (rules < ReadingRules::schema4 || is_ascii(id)) return std::nullopt;
  std::optional<std::string> plain = with_ascii_digits(id, rules);
  if (!plain || !std::ranges::all_of(*plain, is_digit))
    plain = normalized(id, UnicodeForm::composed);
  for (size_t at = 0; (at = plain->find("\u00a0", at)) != std::string::npos;)
    plain->replace(at, 2, " ");
  if (!trimmed(*plain).empty()) plain = std::string(trimmed(*plain));
  return plain == id ? std::nullopt : plain;
}

std::optional<std::string> plain_id(std::string_view id, ReadingRules rules) {
  std::optional<std::string> plain = plain_spelling(id);
  return plain ? plain : composed_id(id, rules);
}

std::optional<std::string> merged_id(std::string_view id, ReadingRules rules) {
  std::optional<std::string> plain = plain_spelling(id);
  return plain && plain->find('.') == std::string::npos ? plain : composed_id(id, rules);
}

u32 hash_of_id(std::string_view id, ReadingRules rules) {
  const auto plain = rules > ReadingRules::schema1 ? plain_id(id, rules) : std::nullopt;
  return static_cast<u32>(hash_bytes(plain ? *plain : id));
}

}  // namespace weft
