#include "weft/data/read/column_names.h"

#include <algorithm>

#include "weft/data/read/cell_values.h"

namespace weft {
namespace {

/// The words of snake_case, camelCase or spaced names, in lower case.
std::vector<std::string> words_of_name(std::string_view name) {
  std::string spaced;
  for (size_t i = 0; i < name.size(); ++i) {
    const bool hump = i > 0 && name[i - 1] >= 'a' && name[i] >= 'A' && name[i] <= 'Z';
    if (hump) spaced += ' ';
    spaced += is_letter(name[i]) || (name[i] & 0x80) != 0 ? name[i] : ' ';
  }
  std::vector<std::string> words = split_text(lowered(spaced), " ");
  std::erase(words, "");
  return words;
}

bool has_word(std::string_view name, std::string_view words) {
  return std::ranges::any_of(words_of_name(name),
                             [&](const auto& word) { return is_one_of(word, words); });
}

/// The same for "User ID", "user_id" and, as NumPy writes a first name, "# user_id".
std::string loose_spelling(std::string_view name) {
  std::string spelling =
      "~" + lowered(normalized(name.substr(name.starts_with("# ") ? 2 : 0), UnicodeForm::composed));
  std::replace(spelling.begin(), spelling.end(), ' ', '_');
  return spelling;
}

bool names_an_entity(std::string_view word) {
  return is_one_of(
      word,
      "user item movie product customer client account session device ad campaign site "
      "app store shop order article song artist author book query doc member patient");
}

}  // namespace

ColumnNames::ColumnNames(std::vector<std::string> names) : names_(std::move(names)) {
  for (u32 column = 0; column < names_.size(); ++column) {
    for (const std::string& spelling : {"=" + names_[column], loose_spelling(names_[column])}) {
      if (u32& owner = columns_.add(spelling, column); owner != column) owner = Dictionary::kAbsent;
    }
  }
}

std::optional<u32> ColumnNames::find(std::string_view name) const {
  name = trimmed(name);
  std::optional<u32> column = columns_.find("=" + std::string(name));
  if (!column) column = columns_.find(loose_spelling(name));
  return column == Dictionary::kAbsent ? std::nullopt : column;
}

std::string positional_name(u64 column) { return "c" + std::to_string(column + 1); }

bool is_positional_name(std::string_view name) {
  return name.size() > 1 && (name[0] | 0x20) == 'c' && parse_count(name.substr(1));
}

bool names_an_id(std::string_view name) {
  const std::vector<std::string> words = words_of_name(name);
  if (words.empty()) return false;
  const std::string_view last = words.back();
  if (words[0] == "id" || words[0] == "unnamed") return true;
  if (words.size() > 1 && is_one_of(words[0], "n num number count total lines")) return false;
  // A campaign alone is as often a count of contacts as an id.
  if (words.size() == 1 && names_an_entity(last) && last != "campaign") return true;
  if (words.size() > 1 && is_one_of(last, "no number idx") && names_an_entity(words.end()[-2])) {
    return true;
  }
  return is_one_of(last, "id uid uuid guid iid key code nbr sku isbn hash zip zipcode postcode") ||
         (last.ends_with("id") && names_an_entity(last.substr(0, last.size() - 2)));
}

bool names_a_quantity(std::string_view name) {
  return has_word(
      name,
      "rating ratings score stars count num amount price quantity qty age sales total "
      "days hours minutes seconds duration time year population income salary revenue cost "
      "balance budget distance area volume bytes");
}

bool names_a_date(std::string_view name) {
  return has_word(name, "date day time timestamp datetime dt at on created updated joined");
}

bool names_a_period(std::string_view name) {
  return names_a_date(name) ||
         has_word(name, "hour week wk month quarter year yearmonth yyyymm season period era step");
}

}  // namespace weft
