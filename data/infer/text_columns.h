#pragma once

#include <span>
#include <vector>

#include "weft/data/infer/evidence.h"
#include "weft/data/schema_state.h"

// Text is read as ids are, and is split into terms once for each distinct cell. In these, `cells`
// is such a column's dictionary, and `counts` has the training rows for each of its codes.
namespace weft {

/// A term that only one row has teaches nothing about any other.
constexpr u64 kLeastTermCount = 2;

/// Whether most cells are phrases, and enough of them so rare that their words can add something.
bool holds_text(const Dictionary& cells, std::span<const u64> counts);
/// Whether a new row's text is likely to have been seen whole, and so is of use as an id too.
bool texts_repeat(std::span<const u64> counts);
/// Whether what stands between any | marks is too long to be the items of a list.
bool holds_sentences(const Sample& sample);

/// The rows that have each term. Of very much text, an even sample is counted.
struct TermCounts {
  TermCounts(const Dictionary& cells, std::span<const u64> counts, Threads& threads);

  /// The terms that reach `min_count` and are not `known`, by falling count, up to kMaxTerms.
  Dictionary ranked(u64 min_count, const Dictionary& known = {}) const;
  /// Gives a table its vocabulary.
  void fill(SchemaTable& table, u64 min_count) const;

  TextMap<u64> rows_with;
  u64 rows = 0;
};

}  // namespace weft
