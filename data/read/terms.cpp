#include "weft/data/read/terms.h"

#include <unicode/brkiter.h>
#include <unicode/uchar.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <memory>

#include "weft/data/read/cell_values.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

constexpr size_t kCharactersInPiece = 4;

UChar32 take_character(std::string_view& text) {
  std::int32_t size = 0;
  UChar32 character = 0;
  U8_NEXT(text.data(), size, static_cast<std::int32_t>(text.size()), character);
  text.remove_prefix(size);
  return character;
}

UChar32 first_character(std::string_view text) { return take_character(text); }

bool has_a_letter(std::string_view word) {
  while (!word.empty()) {
    if (u_isalpha(take_character(word))) return true;
  }
  return false;
}

/// The root locale's, so that the user's own makes no difference.
icu::BreakIterator& word_breaks() {
  thread_local std::unique_ptr<icu::BreakIterator> breaks;
  UErrorCode status = U_ZERO_ERROR;
  if (!breaks) breaks.reset(icu::BreakIterator::createWordInstance(icu::Locale::getRoot(), status));
  if (!breaks) fail(ErrorCode::unavailable, "ICU cannot split words: {}", u_errorName(status));
  return *breaks;
}

class TermCollector {
 public:
  explicit TermCollector(u64 words) { terms.reserve(4 * words); }

  void add_word(std::string_view word) {
    terms.add(word);
    if (!last_word_.empty()) add(last_word_, " ", word);
    last_word_ = word;
    const UChar32 first = first_character(word);
    const bool has_pieces = u_isalnum(first);
    if (has_pieces && first > 0x7f &&
        u_getIntPropertyValue(first, UCHAR_EAST_ASIAN_WIDTH) == U_EA_WIDE)
      return add_syllables(word);
    last_syllable_ = {};
    if (has_pieces) add_pieces(word);
  }

  Dictionary terms;

 private:
  void add(std::string_view a, std::string_view b, std::string_view c = "") {
    terms.add(term_.assign(a).append(b).append(c));
  }

  /// In Chinese, Japanese and Korean, one character says as much as several letters. Their pairs
  /// reach across words, whose ends are only a guess.
  void add_syllables(std::string_view word) {
    while (!word.empty()) {
      std::string_view syllable = word;
      take_character(word);
      syllable.remove_suffix(word.size());
      add("#", syllable);
      if (!last_syllable_.empty()) add("#", last_syllable_, syllable);
      last_syllable_ = syllable;
    }
  }

  void add_pieces(std::string_view word) {
    std::string_view start = marked_.assign("<").append(word).append(">");
    std::string_view end = start;
    for (size_t taken = 1; !end.empty(); ++taken) {
      take_character(end);
      if (taken < kCharactersInPiece) continue;
      add("#", start.substr(0, start.size() - end.size()));
      take_character(start);
    }
  }

  std::string_view last_word_;
  std::string_view last_syllable_;
  std::string marked_;
  std::string term_;
};

}  // namespace

std::vector<std::string> words_of(std::string_view text) {
  const std::string folded = normalized(text, UnicodeForm::folded);
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUTextPointer source(
      utext_openUTF8(nullptr, folded.data(), static_cast<std::int64_t>(folded.size()), &status));
  icu::BreakIterator& breaks = word_breaks();
  breaks.setText(source.getAlias(), status);
  if (U_FAILURE(status)) throw std::bad_alloc();
  std::vector<std::string> words;
  for (std::int32_t start = 0, end = 0; (end = breaks.next()) != icu::BreakIterator::DONE;
       start = end) {
    const std::string_view word = std::string_view(folded).substr(start, end - start);
    if (u_isgraph(first_character(word))) words.emplace_back(word);
  }
  return words;
}

Dictionary terms_of(std::span<const std::string> words) {
  TermCollector collector(words.size());
  for (const std::string& word : words) collector.add_word(word);
  return std::move(collector.terms);
}

bool is_phrase(std::span<const std::string> words) {
  return std::ranges::adjacent_find(words, [](const std::string& a, const std::string& b) {
           return has_a_letter(a) && has_a_letter(b);
         }) != words.end();
}

}  // namespace weft
