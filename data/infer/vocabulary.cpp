#include "weft/data/infer/vocabulary.h"

#include <fmt/core.h>

namespace weft {

std::vector<u64> count_ids(const RawTable& table, const RawColumn& column,
                           const RowSplit& held_out) {
  std::vector<u64> counts(column.dictionary.size());
  table.for_each_row([&](const RawBlock& block, u64 row) {
    // A branch on the split would be mispredicted for each row held out.
    const u64 count = held_out.empty() || !held_out[block.first_row + row];
    for (const u32 code : block.ids(column, row)) counts[code] += count;
  });
  return counts;
}

Dictionary rank_ids(const Dictionary& ids, std::vector<u64> counts, u64 min_count,
                    ReadingRules rules) {
  // The counts of `2.0` go to `2`, or else to the first spelling of it.
  TextMap<u32> owners;
  for (u32 code = 0; code < ids.size(); ++code) {
    const std::optional<std::string> key = merged_id(ids.text(code), rules);
    if (!key) continue;
    u32 owner = ids.find(*key);
    if (owner == Dictionary::kAbsent) owner = owners.add(*key, code);
    if (owner != code) counts[owner] += std::exchange(counts[code], 0);
  }
  struct Entry {
    u64 count;
    u64 prefix;
    u32 code;
    u32 other;  ///< Its place among `composed`, if it is ordered by another text than its own.
  };
  std::vector<Entry> entries;
  Dictionary composed;
  const auto text_of = [&](const Entry& entry) {
    return entry.other == Dictionary::kAbsent ? ids.text(entry.code) : composed.text(entry.other);
  };
  for (u32 code = 0; code < ids.size(); ++code) {
    if (counts[code] < min_count) continue;
    const std::optional<std::string> other = composed_id(ids.text(code), rules);
    Entry entry{counts[code], 0, code, other ? composed.add(*other) : Dictionary::kAbsent};
    text_of(entry).copy(reinterpret_cast<char*>(&entry.prefix), sizeof entry.prefix);
    entry.prefix = __builtin_bswap64(entry.prefix);
    entries.push_back(entry);
  }
  std::sort(entries.begin(), entries.end(), [&](const Entry& a, const Entry& b) {
    if (a.count != b.count) return a.count > b.count;
    return a.prefix != b.prefix ? a.prefix < b.prefix : text_of(a) < text_of(b);
  });
  Dictionary ranked;
  ranked.reserve(entries.size());
  for (const Entry& entry : entries) ranked.add(ids.text(entry.code));
  return ranked;
}

void note_look_alikes(const RawColumn& column, Notes& notes) {
  constexpr u32 kMostTypedIds = 1000;
  const Dictionary& ids = column.dictionary;
  const auto key_of = [&](std::string_view id) {
    return merged_id(id, column.rules).value_or(std::string(id));
  };
  TextMap<std::string_view> firsts;
  for (u32 code = 0; code < ids.size() && ids.size() <= kMostTypedIds; ++code) {
    const std::string_view id = ids.text(code);
    std::string shape = normalized(key_of(id), UnicodeForm::folded);
    if (shape.size() > 1 && shape.back() == '.') shape.pop_back();
    std::erase_if(shape, is_blank);
    const std::string_view first = firsts.add(shape, id);
    if (key_of(first) == key_of(id)) continue;
    notes.push_back(fmt::format("column {} has ids that look alike but are kept apart: {} and {}",
                                shown(column.plan.name), shown(first), shown(id)));
    return;
  }
}

}  // namespace weft
