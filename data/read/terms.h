#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weft/data/read/dictionary.h"

// From a text to the terms that stand for it. Stored models depend on these rules.
namespace weft {

/// In order, in NFKC and without letter case. A punctuation mark or an emoji is a word too.
std::vector<std::string> words_of(std::string_view text);

/// Each once: the words, the pairs of neighbours (`not good`), and the pieces of words (`#<goo`).
Dictionary terms_of(std::span<const std::string> words);

/// Whether two words with letters stand side by side, as they do in no code, path or address.
bool is_phrase(std::span<const std::string> words);

}  // namespace weft
