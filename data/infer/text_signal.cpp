#include "weft/data/infer/text_signal.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "weft/data/read/terms.h"
#include "weft/runtime/random.h"
#include "weft/support/interrupt.h"

namespace weft {
namespace {

/// A row's targets, with any number of classes folded into a few.
using FoldedTargets = std::array<float, 8>;

struct JudgedText {
  const RawBlock* block = nullptr;
  u64 row = 0;
  u32 code = 0;
};

/// A row for each of some distinct texts, in a random order. A text that recurs would only show
/// what its id does.
std::vector<JudgedText> texts_to_judge(const RawTable& table, const RawColumn& column,
                                       const RowSplit& held_out) {
  constexpr u64 kMostJudgedBytes = u64{8} << 20;
  std::vector<JudgedText> texts;
  std::vector<bool> is_taken(column.dictionary.size());
  is_taken[0] = true;
  const auto take = [&](const RawBlock& block, u64 row) {
    const u32 code = block.cells(column)[row];
    if (!is_taken[code]) texts.push_back({&block, row, code});
    is_taken[code] = true;
  };
  table.for_each_row(take, held_out);
  std::ranges::sort(texts, {}, [](const JudgedText& text) { return mix64(text.code); });
  u64 count = 0;
  for (u64 bytes = 0; count < texts.size() && bytes < kMostJudgedBytes; ++count)
    bytes += column.dictionary.text(texts[count].code).size();
  texts.resize(count);
  return texts;
}

/// Less their means. A number counts by its rank, so that a long tail does not drown the rest.
std::vector<FoldedTargets> targets_of(const RawTable& table, const std::vector<JudgedText>& texts) {
  std::vector<FoldedTargets> all(texts.size());
  const auto count = static_cast<float>(texts.size());
  for (const u32 index : table.plan.targets) {
    const RawColumn& target = table.columns[index];
    std::vector<double> sorted;
    for (const auto& [block, row, code] : texts) {
      if (!target.plan.has_ids() && block->has_target(target, row))
        sorted.push_back(block->value(target, row));
    }
    std::ranges::sort(sorted);
    for (u64 i = 0; i < texts.size(); ++i) {
      const auto& [block, row, code] = texts[i];
      if (!block->has_target(target, row)) continue;
      if (target.plan.has_ids()) {
        for (const u32 label : block->ids(target, row)) ++all[i][(index + label) % all[i].size()];
        continue;
      }
      const auto rank =
          std::ranges::lower_bound(sorted, block->value(target, row)) - sorted.begin();
      all[i][index % all[i].size()] += 2 * static_cast<float>(rank) / count;
    }
  }
  for (u64 place = 0; place < FoldedTargets().size(); ++place) {
    double sum = 0;
    for (const FoldedTargets& own : all) sum += own[place];
    for (FoldedTargets& own : all) own[place] -= static_cast<float>(sum) / count;
  }
  return all;
}

}  // namespace

bool terms_predict_targets(const RawTable& table, const RawColumn& column,
                           const RowSplit& held_out) {
  constexpr float kPriorRows = 5;
  // In standard errors: enough at the end, and enough to stop at any point.
  constexpr double kLikely = 2;
  constexpr double kCertain = 4;
  struct TermSums {
    float rows = 0;
    FoldedTargets targets{};
  };
  const std::vector<JudgedText> texts = texts_to_judge(table, column, held_out);
  const std::vector<FoldedTargets> targets = targets_of(table, texts);
  TextMap<TermSums> sums;
  double total = 0;
  double squares = 0;
  // Each text is predicted from those before it.
  for (u64 i = 0; i < texts.size() && total <= kCertain * std::sqrt(squares); ++i) {
    InterruptScope::check();
    const Dictionary terms = terms_of(words_of(column.dictionary.text(texts[i].code)));
    double agreement = 0;
    for (u32 term = 0; term < terms.size(); ++term) {
      TermSums& own = sums.add(terms.text(term));
      for (u64 place = 0; place < own.targets.size(); ++place) {
        agreement += targets[i][place] * own.targets[place] / (own.rows + kPriorRows);
        own.targets[place] += targets[i][place];
      }
      ++own.rows;
    }
    agreement /= std::sqrt(terms.size() + 1.0);
    total += agreement;
    squares += agreement * agreement;
  }
  return total > kLikely * std::sqrt(squares);
}

}  // namespace weft
