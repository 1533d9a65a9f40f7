#include "weft/data/infer/text_columns.h"

#include <algorithm>

#include "weft/data/limits.h"
#include "weft/data/read/terms.h"
#include "weft/support/interrupt.h"

namespace weft {
namespace {

constexpr u64 kJudgedTexts = 256;
constexpr u64 kJudgedTextBytes = 256;

/// The codes of the texts that some training row has. Code 0 is no text.
std::vector<u32> codes_in_use(std::span<const u64> counts) {
  std::vector<u32> codes;
  for (u32 code = 1; code < counts.size(); ++code) {
    if (counts[code] > 0) codes.push_back(code);
  }
  return codes;
}

/// Of the rows with a text, those whose text is in fewer than so many rows.
double share_rarer_than(std::span<const u64> counts, u64 limit) {
  u64 rare = 0;
  u64 all = 0;
  for (const u64 count : counts.subspan(1)) {
    rare += count < limit ? count : 0;
    all += count;
  }
  return static_cast<double>(rare) / static_cast<double>(std::max<u64>(all, 1));
}

}  // namespace

bool holds_text(const Dictionary& cells, std::span<const u64> counts) {
  constexpr u64 kLeastTexts = 20;
  constexpr u64 kRowsToLearnAnId = 20;
  const std::vector<u32> codes = codes_in_use(counts);
  if (codes.size() < kLeastTexts || share_rarer_than(counts, kRowsToLearnAnId) < 0.05) return false;
  const u64 judged = std::min<u64>(codes.size(), kJudgedTexts);
  u64 phrases = 0;
  for (u64 i = 0; i < judged; ++i) {
    const std::string_view cell = cells.text(codes[i * codes.size() / judged]);
    phrases += is_phrase(words_of(cell.substr(0, kJudgedTextBytes))) ? 1 : 0;
  }
  return 2 * phrases > judged;
}

bool texts_repeat(std::span<const u64> counts) { return share_rarer_than(counts, 2) < 0.5; }

bool holds_sentences(const Sample& sample) {
  constexpr u64 kMostWordsInItem = 5;
  u64 words = 0;
  u64 items = 0;
  for (const SampledCell& cell : std::span(sample).first(std::min(sample.size(), kJudgedTexts))) {
    const std::vector<std::string> own = words_of(cell.text.substr(0, kJudgedTextBytes));
    items += 1 + std::ranges::count(own, "|");
    words += is_phrase(own) ? own.size() - std::ranges::count(own, "|") : 0;
  }
  return words > kMostWordsInItem * items;
}

TermCounts::TermCounts(const Dictionary& cells, std::span<const u64> counts, Threads& threads) {
  constexpr u64 kMostCountedBytes = u64{32} << 20;
  constexpr u64 kBytesInTask = u64{1} << 17;
  constexpr u64 kTasksAtOnce = 64;
  const std::vector<u32> codes = codes_in_use(counts);
  u64 bytes = 0;
  for (const u32 code : codes) bytes += cells.text(code).size();
  const u64 stride = 1 + bytes / kMostCountedBytes;
  const u64 texts = ceil_div(codes.size(), stride);
  for (u64 text = 0; text < texts; ++text) rows += counts[codes[text * stride]];

  const u64 tasks = ceil_div(bytes / stride, kBytesInTask);
  for (u64 first = 0; first < tasks; first += kTasksAtOnce) {
    InterruptScope::check();
    std::vector<TextMap<u64>> parts(std::min(kTasksAtOnce, tasks - first));
    threads.run(parts.size(), [&](u64 part) {
      const u64 task = first + part;
      for (u64 text = task * texts / tasks; text < (task + 1) * texts / tasks; ++text) {
        const u32 code = codes[text * stride];
        const Dictionary terms = terms_of(words_of(cells.text(code)));
        for (u32 term = 0; term < terms.size(); ++term)
          parts[part].add(terms.text(term)) += counts[code];
      }
    });
    for (const TextMap<u64>& part : parts) {
      for (u32 term = 0; term < part.keys.size(); ++term)
        rows_with.add(part.keys.text(term)) += part.values[term];
    }
  }
}

Dictionary TermCounts::ranked(u64 min_count, const Dictionary& known) const {
  std::vector<std::pair<u64, std::string_view>> entries;
  for (u32 code = 0; code < rows_with.keys.size(); ++code) {
    const std::string_view term = rows_with.keys.text(code);
    const u64 count = rows_with.values[code];
    if (count >= std::max(min_count, kLeastTermCount) && known.find(term) == Dictionary::kAbsent)
      entries.emplace_back(count, term);
  }
  std::ranges::sort(entries, std::greater());
  entries.resize(std::min<u64>(entries.size(), kMaxTerms));
  Dictionary terms;
  terms.reserve(entries.size());
  for (const auto& [count, term] : entries) terms.add(term);
  return terms;
}

void TermCounts::fill(SchemaTable& table, u64 min_count) const {
  constexpr u64 kRowsForEachCommonUse = 30;
  table.ids = ranked(min_count);
  table.rows = u64{table.ids.size()} + 1;
  const auto is_common = [&](u64 count) { return count * kRowsForEachCommonUse >= rows; };
  table.common_terms =
      std::min<u64>(std::ranges::count_if(rows_with.values, is_common), table.ids.size());
}

}  // namespace weft
