#include "weft/data/infer/evidence.h"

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
  if (distinct_words.size() <= kMostCodes &&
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
  const Readings readings = add(cell, read_number(cell, where.origin.rules), where);
  ++decorated;
  if (!readings.valid()) return readings;
  const bool may_have_comma = !std::isnan(readings.other) || std::abs(readings.usual) >= 1000;
  has_commas |= may_have_comma && cell.find(',') != std::string_view::npos;
  if (!is_digit(cell.back()) || !is_digit(cell[cell[0] == '-'])) currencies |= currencies_in(cell);
  const double usual = std::isnan(readings.usual) ? readings.other : readings.usual;
  const double other = std::isnan(readings.other) ? readings.usual : readings.other;
  fractions[1] += other != std::trunc(other);
  if (usual != std::trunc(usual)) {
    ++fractions[0];
  } else if (cell[0] != '-' && plain_spelling(cell)) {
    --decorated;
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
  fractions[0] += later.fractions[0];
  fractions[1] += later.fractions[1];
  decorated += later.decorated;
  has_commas |= later.has_commas;
  currencies |= later.currencies;
  id_spellings.merge(later.id_spellings);
  offsets.merge(later.offsets);
}

bool Evidence::only_placeholders() const {
  return distinct_words.size() <= kFewWords &&
         std::all_of(distinct_words.begin(), distinct_words.end(), [](const std::string& word) {
           return is_one_of(lowered(word),
                            "- -- --- – — . .. none null nil na n/a n.a. nan nat missing unknown "
                            "undefined #div/0! #value! #num! #ref! ? #n/a <na> \\n");
         });
}

bool Evidence::mostly_words() const {
  if (words.count == 0 || (values > 0 && only_placeholders())) return false;
  // Many different words among whole numbers are the mark of codes, as in 428, 250 and V57.
  const u64 rarity = distinct_words.size() <= kFewWords ? 5 : 2 * fractions[0] > values ? 50 : 500;
  return words.count >= values || (words.count > 1 && words.count * rarity > values);
}

bool Evidence::words_are_codes() const {
  // Among measurements, a very rare word is not worth a dictionary of them all.
  return distinct_words.size() <= kMostCodes && !only_placeholders() && words.count <= values &&
         words.count >= 3 * distinct_words.size() &&
         (fractions[0] == 0 || 1000 * words.count >= values);
}

Evidence evidence_of(const Sample& sample, CellType type, bool dates_expected) {
  Evidence evidence;
  for (const auto& [cell, place] : sample) {
    type == CellType::date
        ? evidence.add(cell, read_date(cell, dates_expected, place.origin.rules), place)
        : evidence.add_number(cell, place);
  }
  return evidence;
}

}  // namespace weft
