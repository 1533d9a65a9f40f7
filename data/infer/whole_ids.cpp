#include "weft/data/infer/whole_ids.h"

#include <algorithm>

namespace weft {
namespace {

/// Below this a float holds every whole number, so the text can be had back from it.
constexpr float kExactLimit = 0x1p24F;

/// Neighbouring values of a measure are about as frequent as each other, and thin out towards the
/// ends. Those of ids have nothing to do with each other, or are all equally frequent.
bool counts_look_like_ids(std::span<const u32> counts, u64 total) {
  const u64 distinct = counts.size() - std::count(counts.begin(), counts.end(), 0);
  if (distinct < 50 || total < 2 * distinct || counts.size() > 8 * distinct) return false;

  u64 pairs = 0;
  u64 jumps = 0;
  for (size_t value = 0; value + 1 < counts.size(); ++value) {
    // People favour round amounts, and prices just below them.
    if (value % 5 == 0 || value % 5 == 4 || value % 10 == 8) continue;
    const double a = counts[value];
    const double b = counts[value + 1];
    if (a == 0 || b == 0 || a + b < 10) continue;
    ++pairs;
    jumps += (a - b) * (a - b) > 4 * (a + b) && std::max(a, b) > 1.5 * std::min(a, b);
  }
  if (pairs >= 20 && 3 * jumps > pairs) return true;

  if (10 * distinct < 8 * counts.size()) return false;
  constexpr u64 kParts = 8;
  std::array<u64, kParts> parts{};
  for (size_t value = 0; value < counts.size(); ++value) {
    parts[value * kParts / counts.size()] += counts[value];
  }
  const auto [least, most] = std::minmax_element(parts.begin(), parts.end());
  return 2 * *most < 3 * *least;
}

}  // namespace

bool recur_like_codes(std::vector<u64> sample) {
  std::sort(sample.begin(), sample.end());
  const auto count_of = [&](u64 number) -> u64 {
    const auto [begin, end] = std::equal_range(sample.begin(), sample.end(), number);
    return end - begin;
  };
  u64 spikes = 0;
  u64 in_spikes = 0;
  u64 beyond_floats = 0;
  for (u64 at = 0, count = 0; at < sample.size(); at += count) {
    const u64 number = sample[at];
    count = count_of(number);
    if (number < 10000 || number % 5 == 0 || number % 100 == 99) continue;
    if (count > 1 && number >= static_cast<u64>(kExactLimit)) beyond_floats += count;
    if (count < 4 || 2 * (count_of(number - 1) + count_of(number + 1)) >= count) continue;
    ++spikes;
    in_spikes += count;
  }
  return (spikes >= 4 && 10 * in_spikes > sample.size()) || 4 * beyond_floats > sample.size();
}

bool recode_if_ids(RawColumn& column, const RawTable& table) {
  const Evidence& evidence = column.evidence;
  if (evidence.decorated > 0 || names_a_quantity(column.plan.name)) return false;
  const auto for_each_word = [&](const auto& visit) {
    table.for_each_row([&](const RawBlock& block, u64 row) {
      visit(block.cells(column)[row], block.part(column, row));
    });
  };
  float least = kExactLimit;
  float largest = 0;
  for_each_word([&](u32, float value) {
    least = std::min(least, value);
    largest = std::max(largest, value);
  });
  if (largest >= kExactLimit || largest < least || largest - least > 4.0 * evidence.values)
    return false;

  const u32 first = static_cast<u32>(least) / 10 * 10;  // Round amounts keep round places.
  std::vector<u32> by_value(static_cast<u32>(largest) + 1 - first);
  for_each_word([&](u32, float value) {
    if (!std::isnan(value)) ++by_value[static_cast<u32>(value) - first];
  });
  if (!counts_look_like_ids(by_value, evidence.values)) return false;

  for (size_t value = 0; value < by_value.size(); ++value) {
    if (by_value[value] > 0) by_value[value] = column.dictionary.add(std::to_string(first + value));
  }
  for_each_word([&](u32& word, float value) {
    word = std::isnan(value) ? 0 : by_value[static_cast<u32>(value) - first];
  });
  return true;
}

}  // namespace weft
