#include "weft/data/infer/typed_table.h"

#include <algorithm>

#include "weft/data/infer/conventions.h"
#include "weft/data/infer/whole_ids.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

/// A target with more distinct numbers than this is not worth a dictionary.
constexpr u64 kManyTargetValues = 256;
/// From 1990 to 2050, in seconds.
constexpr std::pair kRecentTimes(6.3e8, 2.5e9);
constexpr const char* kNamedLikeIds = "of its name";

/// Why a column that was read as numbers or dates holds ids after all, or "" if it does not.
std::string reason_for_ids(const RawColumn& column) {
  const Evidence& evidence = column.evidence;
  if (evidence.mostly_words()) return "it has words such as " + evidence.words.example();
  if (column.plan.type == CellType::date || evidence.values == 0 ||
      evidence.fractions[column.plan.other_convention ? 1 : 0] > 0) {
    return "";
  }
  if (names_an_id(column.plan.name)) return kNamedLikeIds;
  if (evidence.id_spellings.count == 0) return "";
  return "it has codes such as " + evidence.id_spellings.example();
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

class TypeFinder {
 public:
  TypeFinder(const ColumnRoles& roles, const ReadOptions& options)
      : roles_(roles), options_(options) {
    plan_.missing = MissingCells(options.missing);
  }

  const ReadPlan& plan() const { return plan_; }

  void tell(Notes& notes) const {
    if (!named_like_ids_.empty()) {
      notes.push_back("read as categorical, since their names suggest ids (see --numeric): " +
                      listed(named_like_ids_));
    }
    notes.insert(notes.end(), notes_.begin(), notes_.end());
  }

  void guess(Scanner& scanner) {
    std::vector<RawColumn> columns;
    for (u32 i = 0; i < roles_.columns.size(); ++i) {
      if (roles_.columns[i].ignored) continue;
      RawColumn column{{roles_.names.all()[i]}};
      column.evidence = sample_evidence(scanner, column.plan.name, "the first file has",
                                        plan_.missing, roles_.columns[i].type == CellType::date);
      if (i == roles_.target) {
        plan_.target = columns.size();
        column.plan.type = target_type(scanner, column);
      } else if (i == roles_.weight) {
        plan_.weight = columns.size();
        column.plan.type = CellType::number;
      } else {
        guess_feature(scanner, column);
      }
      columns.push_back(std::move(column));
    }
    settle_conventions(columns, false);
  }

  /// Changes the plan to fit all the rows. Returns true if they must then be read again.
  bool revise(RawTable& table, Threads& threads) {
    bool changed = false;
    std::vector<RawColumn*> candidates;
    for (u32 i = 0; i < table.columns.size(); ++i) {
      RawColumn& column = table.columns[i];
      if (column.plan.has_ids() || i == plan_.target || i == plan_.weight ||
          roles_.of(column.plan.name).type) {
        continue;
      }
      if (const std::string reason = reason_for_ids(column); !reason.empty()) {
        take_as_ids(column, reason);
        changed = true;
      } else if (column.plan.type == CellType::number) {
        candidates.push_back(&column);
      }
    }
    std::vector<char> are_ids(candidates.size());
    threads.run(candidates.size(),
                [&](u64 i) { are_ids[i] = recode_if_ids(*candidates[i], table.blocks); });
    for (size_t i = 0; i < candidates.size(); ++i) {
      if (are_ids[i] == 0) continue;
      take_as_ids(*candidates[i],
                  "its whole numbers repeat like ids, with no trend from one value to the next");
      changed |= candidates[i]->plan.hashed;
    }
    return settle_conventions(table.columns, true) || changed;
  }

 private:
  CellType target_type(Scanner& scanner, const RawColumn& column) const {
    const auto declared = roles_.columns[roles_.target].type;
    if (roles_.task) return roles_.task == Task::regression ? CellType::precise : CellType::id;
    if (declared) return declared == CellType::number ? CellType::precise : CellType::id;
    if (column.evidence.mostly_words()) return CellType::id;
    Dictionary seen;
    scanner.sample(column.plan.name, "", [&](std::string_view cell, const CellPlace&) {
      if (!plan_.missing.contains(cell)) seen.add(cell);
    });
    const bool fractional =
        column.evidence.fractions[0] + column.evidence.ambiguous.count > 0 && seen.size() > 2;
    return fractional || seen.size() > kManyTargetValues ? CellType::precise : CellType::id;
  }

  void guess_feature(Scanner& scanner, RawColumn& column) {
    const std::string& name = column.plan.name;
    if (const auto declared = roles_.of(name).type) return set_type(column, *declared);
    column.plan.type = CellType::number;
    const std::string reason = reason_for_ids(column);
    if (reason.empty()) return review_whole_numbers(scanner, column);
    if (!column.evidence.mostly_words()) return take_as_ids(column, reason);

    u64 lists = 0;
    u64 dates = 0;
    Tally units;
    Tally short_years;
    scanner.sample(name, "", [&](std::string_view cell, const CellPlace& place) {
      lists += cell.find('|') != std::string_view::npos;
      if (read_date(cell, false).valid()) {
        ++dates;
      } else if (!read_number(cell).valid() && read_date(cell, true).valid()) {
        short_years.add(cell, place);
      }
      if (is_number_with_unit(cell)) units.add(cell, place);
    });
    const u64 cells = column.evidence.values + column.evidence.words.count;
    if (2 * dates > cells) {
      Evidence as_dates = sample_evidence(scanner, name, "", plan_.missing, true, false);
      if (!as_dates.mostly_words()) {
        column.evidence = std::move(as_dates);
        return set_type(column, CellType::date);
      }
    }
    if (lists > 0 && 20 * lists >= cells) {
      return set_type(column, CellType::list);
    }
    if (2 * short_years.count > cells) {
      notes_.push_back(
          fmt::format("column '{0}' is read as categorical, because the year of {1} is not plain; "
                      "if it comes last, "
                      "give --dates {0}=dmy or --dates {0}=mdy",
                      name, short_years.example()));
    } else if (units.count == cells) {
      notes_.push_back(
          fmt::format("column {} is read as categorical, because its numbers carry a unit, as in "
                      "{}; remove the unit "
                      "to make it numeric",
                      shown(name), units.example()));
    }
    take_as_ids(column, reason);
  }

  /// Large whole numbers may be dates or codes. Only here, in the sample, are all their digits at
  /// hand.
  void review_whole_numbers(Scanner& scanner, RawColumn& column) {
    const std::string& name = column.plan.name;
    if (column.evidence.decorated > 0 || column.evidence.values == 0) return;
    std::vector<u64> numbers;
    u64 dates = 0;
    scanner.sample(name, "", [&](std::string_view cell, const CellPlace&) {
      const auto number = parse_count(cell);
      if (!number) return;
      numbers.push_back(*number);
      const double seconds = read_date(cell, true).usual;
      dates += seconds > kRecentTimes.first && seconds < kRecentTimes.second;
    });
    if (dates == numbers.size() && (numbers[0] > 10'000'000 || names_a_date(name))) {
      notes_.push_back(fmt::format(
          "column '{0}' is read as numeric; if it holds dates, --dates {0} adds their parts",
          name));
    } else if (!names_a_quantity(name) && recur_like_codes(std::move(numbers))) {
      take_as_ids(column, "the same large numbers keep recurring");
    }
  }

  void set_type(RawColumn& column, CellType type) const {
    const ColumnRole& role = roles_.of(column.plan.name);
    column.plan.type = type;
    column.plan.hashed = column.plan.has_ids() && role.hash_buckets > 0;
    if (type == CellType::list) column.plan.separator = role.separator;
  }

  void take_as_ids(RawColumn& column, const std::string& reason) {
    if (reason == kNamedLikeIds) {
      named_like_ids_.push_back(column.plan.name);
    } else if (4 * column.evidence.values + 16 * column.evidence.fractions[0] >
               column.evidence.words.count) {
      notes_.push_back(fmt::format("column {} is read as categorical, because {} (see {})",
                                   shown(column.plan.name), reason,
                                   column.plan.type == CellType::date ? "--dates" : "--numeric"));
    }
    set_type(column, CellType::id);
  }

  /// Copies the columns' plans into the whole plan. Returns true if a convention changed.
  bool settle_conventions(std::vector<RawColumn>& columns, bool is_final) {
    const Conventions conventions(options_, columns);
    bool changed = false;
    plan_.columns.clear();
    for (RawColumn& column : columns) {
      const auto given = roles_.of(column.plan.name).month_first;
      const auto choice = given ? given : conventions.choose(column, given);
      if (!choice && is_final) fail_ambiguous(column);
      changed |= column.plan.other_convention != choice.value_or(false);
      column.plan.other_convention = choice.value_or(false);
      plan_.columns.push_back(column.plan);
    }
    return changed;
  }

  const ColumnRoles& roles_;
  const ReadOptions& options_;
  ReadPlan plan_;
  Notes notes_;
  std::vector<std::string> named_like_ids_;
};

}  // namespace

TypedTable read_typed_table(const Input& input, const ColumnOptions& options,
                            FunctionRef<std::shared_ptr<PageStore>()> make_store,
                            Threads& threads) {
  const Expectation expected = expectation_of(options);
  Notes notes;
  auto scanner = std::make_unique<Scanner>(input, expected, threads, notes);
  const ColumnRoles roles = assign_roles(options, scanner->origin());
  TypeFinder finder(roles, input.source().read);
  finder.guess(*scanner);
  // A column can only go from values to ids, and conventions follow from the types, so this ends.
  while (true) {
    RawTable table(finder.plan(), make_store());
    while (scanner->scan(table)) {
    }
    if (table.rows == 0) {
      fail(ErrorCode::bad_input, "{} has no rows{}", scanner->origin().name,
           table.rows_without_target.count > 0 ? " with a target" : " of data");
    }
    if (!finder.revise(table, threads)) {
      review_reading(table, input.source().read, notes);
      finder.tell(notes);
      return {roles, std::move(table), std::move(notes)};
    }
    notes.clear();
    scanner = std::make_unique<Scanner>(input, expected, threads, notes);
  }
}

}  // namespace weft
