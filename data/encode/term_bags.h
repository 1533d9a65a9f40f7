#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "weft/data/schema_state.h"
#include "weft/support/pages.h"

namespace weft {

/// Appends the rows that a text's words have in a table of terms. A rare term is there twice.
void append_term_rows(const SchemaTable& table, std::span<const std::string> words,
                      std::vector<u32>& bag);

/// The bag of each distinct text of a column.
class TermBags {
 public:
  /// Takes in the texts that `cells` has gained since the last call.
  void extend(const SchemaTable& table, const Dictionary& cells, Threads& threads);
  std::span<const u32> of(u32 code) const { return bags_[code]; }

 private:
  std::vector<std::span<const u32>> bags_;
  std::shared_ptr<PageStore> store_;
};

}  // namespace weft
