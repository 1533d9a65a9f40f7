#include "weft/data/evidence.h"

#include <algorithm>

namespace weft {

void Tally::merge(const Tally& later) {
  if (count == 0) {
    *this = later;
  } else {
    count += later.count;
  }
}

void Evidence::remember_word(std::string_view word) {
  if (distinct_words.size() <= kFewWords &&
      std::find(distinct_words.begin(), distinct_words.end(), word) == distinct_words.end()) {
    distinct_words.emplace_back(word);
  }
}

Readings Evidence::add(std::string_view cell, Readings readings, const CellPlace& where) {
  if (!readings.valid()) {
    words.add(cell, where);
    remember_word(cell);
    return readings;
  }
  ++values;
  if (std::isnan(readings.other)) {
    only_usual.add(cell, where);
  } else if (std::isnan(readings.usual)) {
    only_other.add(cell, where);
  } else if (readings.usual != readings.other) {
    ambiguous.add(cell, where);
  }
  return readings;
}

Readings Evidence::add_written_number(std::string_view cell, const CellPlace& where) {
  const Readings readings = add(cell, read_number(cell), where);
  ++decorated;
  if (!readings.valid()) return readings;
  if (!is_digit(cell.back()) || !is_digit(cell[cell[0] == '-'])) currencies |= currencies_in(cell);
  const double value = std::isnan(readings.usual) ? readings.other : readings.usual;
  if (value != std::trunc(value)) {
    ++fractions;
  } else if (std::all_of(cell.begin() + (cell[0] == '-' && cell.size() > 16), cell.end(),
                         is_digit)) {
    id_spellings.add(cell, where);
  }
  return readings;
}

void Evidence::merge(const Evidence& later) {
  values += later.values;
  words.merge(later.words);
  for (const std::string& word : later.distinct_words) remember_word(word);
  only_usual.merge(later.only_usual);
  only_other.merge(later.only_other);
  ambiguous.merge(later.ambiguous);
  fractions += later.fractions;
  decorated += later.decorated;
  currencies |= later.currencies;
  id_spellings.merge(later.id_spellings);
}

bool Evidence::mostly_words() const {
  if (words.count == 0) return false;
  const bool varied = distinct_words.size() > kFewWords;
  return words.count >= values || (words.count > 1 && words.count * (varied ? 500 : 5) > values);
}

}  // namespace weft
