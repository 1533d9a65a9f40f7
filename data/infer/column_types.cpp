#include "weft/data/infer/column_types.h"

#include <algorithm>
#include <set>

#include "weft/data/infer/text_columns.h"
#include "weft/data/infer/whole_ids.h"
#include "weft/data/limits.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

/// From 1980 to 2050, in seconds.
constexpr std::pair kRecentTimes(3.15e8, 2.5e9);
/// Times that all lie before this, in 1995, are likelier to be amounts.
constexpr double kEarlyTimes = 8e8;

template <class Test>
u64 count_cells(const Sample& sample, const Test& test) {
  return std::ranges::count_if(sample, test, &SampledCell::text);
}

/// True for a cell such as "12 kg" or "20°C".
bool is_number_with_unit(std::string_view cell) {
  const size_t first = cell.find_first_of("-0123456789");
  const size_t last = cell.find_last_of("0123456789");
  if (last == std::string_view::npos ||
      !read_number(cell.substr(first, last + 1 - first)).valid()) {
    return false;
  }
  const std::string_view before = cell.substr(0, first);
  const std::string_view after = cell.substr(last + 1);
  return std::none_of(before.begin(), before.end(), is_letter) && after.size() <= 6 &&
         (after.empty() || !is_letter(after[0]) || cell.find('.') != std::string_view::npos);
}

/// Of dates like 1/31/24. Their year is plain if the last part varies less than a day would, or the
/// first is too short to be a year, and their order is plain if a day is over 12.
bool short_years_are_plain(const Sample& sample, const Evidence& as_dates) {
  std::set<std::string_view> firsts;
  std::set<std::string_view> lasts;
  bool has_short_first = false;
  for (const SampledCell& cell : sample) {
    const std::string_view date = cell.text.substr(0, cell.text.find(' ', 7));
    const bool is_short = date.size() > 1 && !(is_digit(date[0]) && is_digit(date[1]));
    if (date.size() < 8 && date.find('.') != std::string_view::npos) return false;  // A version.
    has_short_first |= is_short && read_date(cell.text, true).valid();
    firsts.insert(date.substr(0, 2));
    lasts.insert(date.substr(date.size() - std::min<size_t>(date.size(), 2)));
  }
  const bool order_shows = (as_dates.only_usual.count > 0) != (as_dates.only_other.count > 0);
  return (has_short_first || lasts.size() < firsts.size()) &&
         (order_shows || as_dates.ambiguous.count == 0);
}

/// One word in brackets, as in [deleted], makes no list.
bool holds_printed_lists(const Sample& sample, ReadingRules rules) {
  u64 lists = 0;
  bool is_plain = false;
  for (const SampledCell& cell : sample) {
    const auto items = printed_items(cell.text);
    lists += items ? 1 : 0;
    is_plain |= items && (items->size() != 1 || (*items)[0].size() + 2 < cell.text.size());
  }
  return rules >= ReadingRules::schema4 && is_plain && 10 * lists > 9 * sample.size();
}

TypeGuess guess_among_words(const std::string& name, const Sample& sample, TypeGuess ids,
                            ReadingRules rules) {
  const auto is_date = [&](std::string_view cell) {
    return read_date(cell, true, rules).valid() && !read_number(cell, rules).valid();
  };
  if (2 * count_cells(sample, is_date) > sample.size()) {
    if (!evidence_of(sample, CellType::date, false).mostly_words()) return {CellType::date};
    const Evidence as_dates = evidence_of(sample, CellType::date);
    if (!as_dates.mostly_words() && short_years_are_plain(sample, as_dates))
      return {CellType::date};
    ids.note = fmt::format(
        "column '{0}' is read as categorical, because cells like {1} are not plainly dates; if "
        "they "
        "are, with the year last, give --dates {0}=dmy or --dates {0}=mdy",
        name, shown(sample[0].text));
  } else if (holds_lists(sample, rules)) {
    const bool is_text = rules >= ReadingRules::schema4 && !holds_printed_lists(sample, rules) &&
                         holds_sentences(sample);
    if (!is_text) return {CellType::list};
  } else if (count_cells(sample, is_number_with_unit) == sample.size()) {
    ids.note = fmt::format(
        "column {} is read as categorical, because its numbers carry a unit, as in {}; remove the "
        "unit to make it numeric",
        shown(name), shown(sample[0].text));
  }
  return ids;
}

/// Large whole numbers may be dates or codes. Only in a sample are all their digits at hand.
TypeGuess guess_among_whole_numbers(const std::string& name, const Sample& sample) {
  std::vector<u64> numbers;
  bool are_days = true;
  bool are_times = true;
  double latest = 0;
  for (const SampledCell& cell : sample) {
    const auto number = parse_count(whole_spelling(cell.text));
    if (!number) continue;
    numbers.push_back(*number);
    const double seconds = are_days || are_times ? read_date(cell.text, true).usual : kNoValue;
    are_days &= *number > 19000000 && *number < 21000000 && !std::isnan(seconds);
    are_times &= seconds > kRecentTimes.first && seconds < kRecentTimes.second;
    latest = std::max(latest, seconds);
  }
  if (numbers.empty()) return {};
  const bool is_amount = names_a_quantity(name);
  const bool may_be_codes = !is_amount && recur_like_codes(numbers);
  const u64 distinct = std::set(numbers.begin(), numbers.end()).size();
  const bool are_unix = are_times && numbers[0] > 100'000'000;
  const bool are_dates = names_a_date(name)
                             ? are_days || are_unix || (are_times && !is_amount)
                             : !is_amount && ((are_days && distinct > 3) ||
                                              (are_unix && latest > kEarlyTimes &&
                                               !(may_be_codes && 4 * distinct < numbers.size())));
  if (are_dates) {
    return {CellType::date, false,
            fmt::format("column {} is read as dates, which keeps the order of its numbers and adds "
                        "their parts (see --numeric)",
                        shown(name))};
  }
  if (!may_be_codes) return {};
  return {CellType::id, true, both_readings_note(name, "the same large numbers keep recurring")};
}

}  // namespace

std::string both_readings_note(const std::string& name, std::string_view reason) {
  return fmt::format(
      "column {} is read both as numeric and as categorical, because {} (see --numeric and "
      "--categorical)",
      shown(name), reason);
}

bool holds_lists(const Sample& sample, ReadingRules rules) {
  const u64 lists =
      count_cells(sample, [](std::string_view cell) { return cell.find('|') != cell.npos; });
  return (lists > 0 && 20 * lists >= sample.size()) || holds_printed_lists(sample, rules);
}

std::optional<bool> indicator_value(std::string_view item) {
  if (item.size() == 2 && item[1] == '.') item.remove_suffix(1);  // As NumPy prints 1.0.
  const std::string plain = whole_spelling(item);
  return is_one_of(plain, "0 1") ? std::optional(plain == "1") : std::nullopt;
}

std::string_view indicator_label(u64 place) {
  static const std::vector<std::string> kLabels = [] {
    std::vector<std::string> labels;
    while (labels.size() < kMaxLabels) labels.push_back(std::to_string(labels.size()));
    return labels;
  }();
  return kLabels.at(place);
}

void plan_label_lists(ColumnPlan& plan, const Sample& sample, ReadingRules rules,
                      std::optional<u64> labels) {
  plan.has_printed_lists = holds_printed_lists(sample, rules);
  for (const SampledCell& cell : sample) {
    const RowOrigin& origin = cell.place.origin;
    const bool is_typed =
        origin.stated_of(origin.index_of(plan.name, "is needed")).type == CellType::list;
    u64 length = 0;
    bool are_indicators = rules >= ReadingRules::schema4;
    for_each_item(cell.text, is_typed ? "|" : plan.separator, rules, [&](std::string_view item) {
      are_indicators &= indicator_value(item).has_value();
      ++length;
    });
    if (!are_indicators || length < 2 || length != labels.value_or(length)) return;
    labels = length;
  }
  plan.indicators = sample.empty() ? 0 : labels.value_or(0);
  if (plan.indicators <= kMaxLabels) return;
  fail(ErrorCode::bad_input, "the multi-label target {} has {} labels, more than the limit of {}",
       shown(plan.name), plan.indicators, kMaxLabels);
}

std::optional<TypeGuess> guess_ids(const std::string& name, const Evidence& evidence,
                                   CellType read_as, bool other_convention) {
  const bool is_date = read_as == CellType::date;
  const auto ids = [&](const std::string& reason) {
    const bool surprises = 4 * evidence.values + 16 * evidence.fractions[0] > evidence.words.count;
    return TypeGuess{CellType::id, false,
                     !surprises
                         ? ""
                         : fmt::format("column {} is read as categorical, because {} (see {})",
                                       shown(name), reason, is_date ? "--dates" : "--numeric")};
  };
  const bool are_whole =
      !is_date && evidence.values > 0 && evidence.fractions[other_convention ? 1 : 0] == 0;
  const bool are_codes = are_whole && (names_an_id(name) || evidence.id_spellings.count > 0);
  if (!is_date && !are_codes && evidence.words_are_codes()) {
    return TypeGuess{CellType::id, true,
                     both_readings_note(name, "it has codes such as " + evidence.words.example())};
  }
  if (evidence.mostly_words()) return ids("it has words such as " + evidence.words.example());
  if (!are_codes) return std::nullopt;
  if (names_an_id(name)) return TypeGuess{CellType::id, false, kNamedLikeIds};
  return ids("it has codes such as " + evidence.id_spellings.example());
}

TypeGuess guess_type(const std::string& name, const Sample& sample, ReadingRules rules) {
  const auto is_truth = [](const SampledCell& cell) {
    return is_letter(cell.text[0]) && plain_spelling(cell.text);
  };
  if (rules >= ReadingRules::schema4 && !sample.empty() && std::ranges::all_of(sample, is_truth))
    return {};
  const Evidence evidence = evidence_of(sample, CellType::number);
  if (const auto ids = guess_ids(name, evidence, CellType::number, false)) {
    return evidence.mostly_words() ? guess_among_words(name, sample, *ids, rules) : *ids;
  }
  return evidence.decorated > evidence.words.count ? TypeGuess()
                                                   : guess_among_whole_numbers(name, sample);
}

}  // namespace weft
