#include "weft/data/infer/typed_table.h"

#include <algorithm>

#include "weft/data/infer/column_types.h"
#include "weft/data/infer/conventions.h"
#include "weft/data/infer/vector_columns.h"
#include "weft/data/infer/whole_ids.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

/// A target with more distinct numbers than this is not worth a dictionary.
constexpr u64 kManyTargetValues = 256;

/// The first id that is not missing in each of some equal runs of all the rows.
Sample spread_sample(const RawTable& table, const RawColumn& column, const RowOrigin& origin) {
  const u64 run = ceil_div(table.rows, rows_in_sample(origin));
  Sample sample;
  u64 next = 0;
  for (const RawBlock& block : table.blocks) {
    for (; next < block.first_row + block.rows; ++next) {
      const u32 code = block.cells(column)[next - block.first_row];
      if (code == 0) continue;
      sample.push_back({column.dictionary.text(code), {origin, 0}});
      next = round_up(next + 1, run) - 1;
    }
  }
  return sample;
}

/// The day of the first date, if all are within a week of it; otherwise 0.
double first_day_of(const RawTable& table, const RawColumn& column) {
  constexpr double kDay = 86400;
  double first = INFINITY;
  double last = -INFINITY;
  table.for_each_row([&](const RawBlock& block, u64 row) {
    if (last - first > 7 * kDay) return;
    first = std::fmin(first, block.value(column, row));
    last = std::fmax(last, block.value(column, row));
  });
  return first <= last && last - first <= 7 * kDay ? std::floor(first / kDay) : 0;
}

/// Labels that are said to be several, and have no | between them, have a comma or a semicolon.
std::string label_separator(const Sample& sample) {
  for (const char separator : {'|', ';', ','}) {
    for (const SampledCell& cell : sample) {
      if (cell.text.find(separator) != std::string_view::npos && !printed_items(cell.text))
        return {separator};
    }
  }
  return "|";
}

class TypeFinder {
 public:
  TypeFinder(const ColumnRoles& roles, const Source& source, ReadingRules rules)
      : roles_(roles), source_(source) {
    plan_.rules = rules;
    plan_.missing = MissingCells(source.read.missing);
    plan_.targets.resize(roles.targets.each.size());
    plan_.keep = roles.keep;
    if (!source.read.missing) take_as_ids(roles.marker_ids);
  }

  const ReadPlan& plan() const { return plan_; }

  void tell(Notes& notes) const {
    std::vector<std::string> named_like_ids;
    for (size_t i = 0; i < courses_.size(); ++i) {
      const std::string& note = courses_[i].note;
      if (note == kNamedLikeIds) named_like_ids.push_back(plan_.columns[i].name);
      if (note != kNamedLikeIds && !note.empty()) notes.push_back(note);
    }
    if (!named_like_ids.empty()) notes.push_back(kNamedLikeIds + listed(named_like_ids));
  }

  void guess(Scanner& scanner) {
    std::vector<RawColumn> columns;
    for (u32 i = 0; i < roles_.columns.size(); ++i) {
      const ColumnRole& role = roles_.columns[i];
      if (role.ignored) continue;
      const u32 index = columns.size();
      RawColumn& column = columns.emplace_back(RawColumn{{roles_.names.all()[i]}});
      const Sample sample = scanner.sample(column.plan.name, "the first file has", plan_.missing);
      Course& course = courses_.emplace_back();
      course.is_open = !role.type && !role.shares && !roles_.is_target(i) && i != roles_.weight;
      TypeGuess guess{role.type.value_or(CellType::id)};
      const TargetRole* const target = roles_.targets.of(i);
      if (target != nullptr) {
        plan_.targets[target - roles_.targets.each.data()] = index;
        guess.type = target_type(*target, sample);
      } else if (i == roles_.weight) {
        plan_.weight = index;
        guess.type = CellType::number;
      } else if (const auto vectors = guess_vectors(column.plan.name, sample, scanner.origin())) {
        guess = *vectors;
      } else if (course.is_open && (!sample.empty() || role.hash_buckets > 0 ||
                                    scanner.origin().stated_of(i).holds_numbers)) {
        guess = guess_type(column.plan.name, sample, plan_.rules);
      } else if (!role.type && holds_lists(sample, plan_.rules)) {
        guess.type = CellType::list;
      }
      // With no cell to go by, text loses nothing.
      course.may_rise = guess.type == CellType::id && !guess.with_number && !role.type &&
                        (target == nullptr || (is_current() && !target->task));
      // Until a cell shows the length of the vectors, they too are kept as text.
      if (sample.empty() && scanner.origin().stated_of(i).holds_floats && target == nullptr &&
          is_current() && role.hash_buckets == 0) {
        guess.type = CellType::id;
        course.may_rise = true;
      }
      course.is_of_digits = guess.type == CellType::date && !guess.note.empty();
      adopt(column, index, guess, scanner.origin());
      if (target != nullptr && guess.type == CellType::list && is_current()) {
        if (role.separator.empty() && scanner.origin().stated_of(i).type != CellType::list)
          column.plan.separator = label_separator(sample);
        plan_label_lists(column.plan, sample, plan_.rules);
      } else if (target != nullptr) {
        // Among numbers, NA is no class unless the target is said to have classes.
        column.plan.seeks_markers &=
            target->task || role.type || evidence_of(sample, CellType::number).words.count > 0;
      }
      if (column.plan.has_values()) column.evidence = evidence_of(sample, guess.type);
    }
    settle_conventions(columns, false);
  }

  /// In a source that has nulls, a marker such as NA that is among the ids is an id.
  void take_as_ids(const std::set<std::string>& markers) {
    std::vector<std::string> words = plan_.missing.words();
    std::erase_if(words, [&](const std::string& word) { return markers.contains(word); });
    plan_.missing = MissingCells(words);
  }

  /// Changes the plan to fit all the rows. Returns true if they must then be read again.
  bool revise(RawTable& table, const RowOrigin& origin, Threads& threads) {
    std::vector<char> changed(table.columns.size());
    threads.run(table.columns.size(), [&](u64 index) {
      RawColumn& column = table.columns[index];
      const auto guess = second_guess(table, index, origin);
      const bool is_recoded = !guess && courses_[index].is_open &&
                              column.plan.type == CellType::number && recode_if_ids(column, table);
      if (is_recoded) {
        adopt(column, index,
              {CellType::id, true,
               both_readings_note(column.plan.name, "its whole numbers repeat like ids")},
              origin);
        column.read_new_numbers();
      }
      // Ids that cease to be numbers too are all there already.
      const bool is_kept = column.plan.with_number;
      if (guess) adopt(column, index, *guess, origin);
      if (guess) column.evidence = {};
      const bool has_moved = !guess && column.plan.zone && settle_zone(column, origin);
      if (!guess && column.plan.type == CellType::date && is_current())
        column.plan.first_day = first_day_of(table, column);
      changed[index] = has_moved || (guess && !is_kept) || (is_recoded && column.plan.hashed);
    });
    const bool is_final = std::ranges::count(changed, 1) == 0;
    return settle_conventions(table.columns, is_final) || !is_final;
  }

 private:
  /// How a column came by its type. It may rise from ids once, and otherwise only fall from dates
  /// to numbers to ids, so the readings end.
  struct Course {
    bool is_open = false;
    bool may_rise = false;
    bool is_of_digits = false;  ///< Dates that are whole numbers.
    std::string note;
  };

  bool is_current() const { return plan_.rules >= ReadingRules::schema4; }

  std::optional<TypeGuess> guess_vectors(const std::string& name, const Sample& sample,
                                         const RowOrigin& origin) const {
    const u32 index = origin.index_of(name, "is needed");
    if (!is_current() || roles_.is_target(index)) return std::nullopt;
    const u32 length = vector_length(name, sample, roles_.columns[index], origin.stated_of(index));
    return length > 0 ? std::optional(TypeGuess{CellType::vector, false, "", length})
                      : std::nullopt;
  }

  /// Returns true if times with no offset were read as those of another zone.
  static bool settle_zone(RawColumn& column, const RowOrigin& origin) {
    ColumnPlan& plan = column.plan;
    const SeenOffsets& offsets = column.evidence.offsets;
    const auto stated = origin.stated_of(origin.index_of(plan.name, "is needed")).zone;
    const auto before = std::exchange(plan.zone, stated ? stated : offsets.zone());
    return plan.zone && before && plan.zone->name() != before->name() &&
           offsets.count() < column.evidence.values;
  }

  std::optional<TypeGuess> second_guess(const RawTable& table, u32 index, const RowOrigin& origin) {
    const RawColumn& column = table.columns[index];
    const ColumnPlan& plan = column.plan;
    Course& course = courses_[index];
    if (std::exchange(course.may_rise, false) && !plan.hashed) {
      const Sample sample = spread_sample(table, column, origin);
      if (auto vectors = guess_vectors(plan.name, sample, origin)) return vectors;
      if (const auto stated = roles_.of(plan.name).type; stated && stated != CellType::id)
        return TypeGuess{*stated};
      if (sample.empty()) return std::nullopt;
      TypeGuess guess = course.is_open ? guess_type(plan.name, sample, plan_.rules)
                                       : TypeGuess{holds_lists(sample, plan_.rules) ? CellType::list
                                                                                    : CellType::id};
      if (guess.type == CellType::id && !guess.with_number) return std::nullopt;
      course.is_of_digits = guess.type == CellType::date && !guess.note.empty();
      // The cells themselves, with their places, decide whether these are more than numbers.
      return guess.with_number && evidence_of(sample, CellType::number).words.count > 0
                 ? TypeGuess()
                 : guess;
    }
    if (!course.is_open || plan.type == CellType::list || !plan.has_values()) return std::nullopt;
    const Evidence& evidence = column.evidence;
    if (plan.with_number && (!evidence.mostly_words() || evidence.words_are_codes()))
      return std::nullopt;
    if (plan.with_number) return guess_ids(plan.name, evidence, CellType::number, false);
    if (std::exchange(course.is_of_digits, false) && !evidence.only_placeholders())
      return TypeGuess();
    return guess_ids(plan.name, evidence, plan.type, plan.other_convention);
  }

  CellType target_type(const TargetRole& target, const Sample& sample) const {
    const auto declared = roles_.columns[target.column].type;
    if (target.task == Task::multilabel) return CellType::list;
    if (target.task) return target.task == Task::regression ? CellType::precise : CellType::id;
    if (declared) return declared == CellType::number ? CellType::precise : *declared;
    if (holds_lists(sample, plan_.rules)) return CellType::list;
    const Evidence evidence = evidence_of(sample, CellType::number);
    if (evidence.mostly_words()) return CellType::id;
    Dictionary seen;
    for (const SampledCell& cell : sample) seen.add(cell.text);
    const bool is_amount = evidence.fractions[0] + evidence.ambiguous.count > 0 ||
                           roles_.targets.loss_of_numbers.has_value();
    return (is_amount && seen.size() > 2) || seen.size() > kManyTargetValues ? CellType::precise
                                                                             : CellType::id;
  }

  void adopt(RawColumn& column, u32 index, const TypeGuess& guess, const RowOrigin& origin) {
    ColumnPlan& plan = column.plan;
    const ColumnRole& role = roles_.of(plan.name);
    const TargetRole* const target = roles_.targets.of(&role - roles_.columns.data());
    plan = {plan.name, guess.type};
    plan.remembered = role.remembered;
    plan.dimensions = guess.dimensions;
    plan.hashed = plan.has_ids() && role.hash_buckets > 0 && target == nullptr;
    if (target != nullptr && roles_.targets.loss_of(*target).has_log_link())
      plan.unsigned_for = roles_.targets.loss_of(*target).text();
    plan.with_number = guess.with_number && !plan.hashed;
    if (plan.type == CellType::list) plan.separator = role.separator.empty() ? "|" : role.separator;
    plan.is_exact = is_current() && plan.type == CellType::number && plan.name == roles_.split_by;
    plan.seeks_markers = is_current() && origin.has_nulls && !source_.read.missing &&
                         plan.has_ids() && !plan.with_number;
    if (plan.type == CellType::date) {
      plan.given = role.month_first;
      if (is_current()) plan.zone.emplace();
    } else {
      give_decimal_mark(plan, source_, origin);
    }
    courses_[index].note = guess.with_number && plan.hashed ? "" : guess.note;
  }

  /// Copies the columns' plans into the whole plan. Returns true if cells were read the wrong way.
  bool settle_conventions(std::vector<RawColumn>& columns, bool is_final) {
    const Conventions conventions(columns);
    bool changed = false;
    plan_.columns.clear();
    for (RawColumn& column : columns) {
      const auto choice = conventions.choose(column);
      const bool matters = column.evidence.ambiguous.count > 0;
      if (matters && !choice && is_final) fail_ambiguous(column);
      changed |= matters && column.plan.other_convention != choice.value_or(false);
      column.plan.other_convention = choice.value_or(false);
      plan_.columns.push_back(column.plan);
    }
    return changed;
  }

  const ColumnRoles& roles_;
  const Source& source_;
  ReadPlan plan_;
  std::vector<Course> courses_;
};

}  // namespace

TypedTable read_typed_table(const Input& input, const LoadOptions& options, Threads& threads) {
  Expectation expected = expectation_of(options.columns);
  expected.rules = options.rules;
  const auto assign = [&](Scanner& scanner) {
    return assign_roles(options.columns, scanner.origin());
  };
  return read_typed_table(input, expected, assign, options, threads);
}

TypedTable read_typed_table(const Input& input, const Expectation& expected,
                            FunctionRef<ColumnRoles(Scanner&)> assign, const LoadOptions& options,
                            Threads& threads) {
  Notes notes;
  auto scanner = std::make_unique<Scanner>(input, expected, threads, notes);
  const ColumnRoles roles = assign(*scanner);
  const std::string weight = roles.weight ? roles.names.all()[*roles.weight] : "";
  scanner->skip_weightless_rows(weight);
  TypeFinder finder(roles, input.source(), expected.rules);
  finder.guess(*scanner);
  while (true) {
    RawTable table(finder.plan(), store_for(options));
    while (table.marker_ids.empty() && scanner->scan(table)) {
    }
    if (!table.marker_ids.empty()) {
      finder.take_as_ids(table.marker_ids);
    } else if (table.rows == 0 && table.oddities.contains(kWeightless)) {
      fail(ErrorCode::bad_input, "the weight {} is zero in every row", shown(weight));
    } else if (table.rows == 0 && !roles.targets.each.empty()) {
      fail(ErrorCode::bad_input, "{} has no rows{}", scanner->origin().name,
           table.rows_without_target.count > 0 ? " with a target" : " of data");
    } else if (!finder.revise(table, scanner->origin(), threads)) {
      table.layout = scanner->layout();
      review_reading(table, true, notes);
      finder.tell(notes);
      return {roles, std::move(table), std::move(notes)};
    }
    notes.clear();
    scanner = std::make_unique<Scanner>(input, expected, threads, notes);
    scanner->skip_weightless_rows(weight);
  }
}

}  // namespace weft
