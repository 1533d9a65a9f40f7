#include "weft/data/encode/term_bags.h"

#include <algorithm>

#include "weft/data/read/terms.h"
#include "weft/support/interrupt.h"

namespace weft {

void append_term_rows(const SchemaTable& table, std::span<const std::string> words,
                      std::vector<u32>& bag) {
  const Dictionary terms = terms_of(words);
  for (u32 term = 0; term < terms.size(); ++term) {
    const u32 code = table.ids.find(terms.text(term));
    const u32 row = code == Dictionary::kAbsent ? Schema::kReservedRow : 1 + code;
    bag.insert(bag.end(), row > table.common_terms ? 2 : 1, row);
  }
}

void TermBags::extend(const SchemaTable& table, const Dictionary& cells, Threads& threads) {
  constexpr u64 kTextsInTask = 128;
  if (!store_) store_ = std::make_shared<PageStore>(available_memory() / 8);
  const u64 known = bags_.size();
  bags_.resize(cells.size());
  threads.run_ranges(bags_.size() - known, kTextsInTask, [&](u64 begin, u64 end) {
    std::vector<u32> rows;
    std::vector<u64> starts = {0};
    for (u64 code = known + begin; code < known + end; ++code) {
      InterruptScope::check();
      append_term_rows(table, words_of(cells.text(code)), rows);
      starts.push_back(rows.size());
    }
    const std::span<u32> kept = store_->allocate<u32>(rows.size());
    std::ranges::copy(rows, kept.begin());
    for (u64 i = 0; i < end - begin; ++i)
      bags_[known + begin + i] = kept.subspan(starts[i], starts[i + 1] - starts[i]);
  });
}

}  // namespace weft
