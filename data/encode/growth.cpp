#include "weft/data/encode/growth.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "weft/data/encode/crosses.h"
#include "weft/data/encode/target_values.h"
#include "weft/data/infer/labels.h"
#include "weft/data/infer/text_columns.h"
#include "weft/data/infer/vocabulary.h"
#include "weft/data/limits.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

u64 serial_count(const SchemaTable& table) { return std::max(table.rows, table.serials_used); }

/// The value that a list of [NAME=]N gives a name, or 0.
u64 count_given(const std::vector<std::string>& entries, const std::string& name, bool takes_bare) {
  u64 bare = 0;
  for (const std::string& entry : entries) {
    const size_t equals = entry.rfind('=');
    const u64 count = parse_count(trimmed(std::string_view(entry).substr(equals + 1))).value_or(0);
    if (equals == std::string::npos) bare = count;
    if (equals != std::string::npos && entry.substr(0, equals) == name) return count;
  }
  return takes_bare ? bare : 0;
}

/// How many of the first ids, and how many of those are numbers.
std::pair<u32, u32> numbers_among(const Dictionary& ids) {
  constexpr u32 kJudgedIds = 200;
  std::pair<u32, u32> counts;
  for (u32 code = 0; code < std::min(ids.size(), kJudgedIds); ++code) {
    counts.first += ids.text(code).empty() ? 0 : 1;
    counts.second += read_number(ids.text(code)).valid() ? 1 : 0;
  }
  return counts;
}

/// What the numeric inputs of one column span together.
struct Coverage {
  float low = INFINITY;
  float high = -INFINITY;
  u64 inputs = 0;
};

class SchemaGrower {
 public:
  SchemaGrower(const Schema& schema, const RawTable& table, const LoadOptions& options,
               Notes& notes)
      : before_(schema.state()),
        state_(before_),
        table_(table),
        options_(options),
        growth_(options.growth.value_or(LoadOptions::Growth())),
        notes_(notes) {}

  Schema grow(Threads& threads) {
    state_.version = Schema::State::kVersion;
    for (u32 column = 0; column < state_.columns.size(); ++column) widen_range(column);
    for (u32 index = 0; index < state_.targets.size(); ++index) review_sign(index);
    if (growth_.adds_inputs) extend_numbers();
    if (growth_.adds_classes) add_classes();
    for (u32 index = 0; index < state_.tables.size(); ++index) {
      if (state_.tables[index].kind == SchemaTable::Kind::ids) grow_ids(index);
    }
    for (const SchemaField& field : state_.fields) {
      if (state_.has_terms(field)) grow_terms(field, threads);
      if (field.part != ValuePart::whole) grow_date_part(field);
    }
    for (u32 index = 0; index < state_.fields.size(); ++index) {
      if (!state_.fields[index].cross.empty()) grow_cross(index);
    }
    return make_schema(std::move(state_));
  }

 private:
  void for_each_value(u32 column, ValuePart part, FunctionRef<void(float)> visit) const {
    table_.for_each_row([&](const RawBlock& block, u64 row) {
      if (const float value = block.part(table_.columns[column], row, part); std::isfinite(value))
        visit(value);
    });
  }

  void widen_range(u32 column) {
    std::vector<float>& range = state_.columns[column].range;
    if (range.empty()) return;
    range = {range.front(), range.back()};
    for_each_value(column, ValuePart::whole, [&](float days) {
      range[0] = std::min(range[0], days);
      range[1] = std::max(range[1], days);
    });
  }

  /// The knots that a network has learnt stay as they are, and so do the bins of its crosses and
  /// target encodings. Values beyond them get a further input.
  void extend_numbers() {
    std::map<u32, Coverage> covered;
    for (const SchemaNumber& number : before_.numbers) {
      if (number.knots.empty() || before_.columns[number.column].type == CellType::vector) continue;
      Coverage& own = covered[number.column];
      own = {std::min(own.low, number.knots.front()), std::max(own.high, number.knots.back()),
             own.inputs + 1};
    }
    for (const auto& entry : covered) {
      const Coverage& coverage = entry.second;
      std::vector<float> below;
      std::vector<float> above;
      for_each_value(entry.first, ValuePart::whole, [&](float value) {
        if (value < coverage.low) below.push_back(value);
        if (value > coverage.high) above.push_back(value);
      });
      extend_number(entry.first, coverage, coverage.low, std::move(below));
      extend_number(entry.first, coverage, coverage.high, std::move(above));
    }
  }

  void extend_number(u32 column, const Coverage& coverage, float edge, std::vector<float> beyond) {
    constexpr u64 kLeastValues = 8;
    if (beyond.size() < kLeastValues) return;
    const auto today = static_cast<double>(table_.rows);
    const double share_of_today = static_cast<double>(beyond.size()) / today;
    std::vector<float> knots = quantile_knots(std::move(beyond));
    // New values matter by their share of all the rows, or by how far they reach. The bar rises
    // with each input, so that a column that always drifts gets few.
    const double reach = 2 * std::abs(double{knots[knots.size() / 2]} - edge);
    const double weight =
        share_of_today * std::max(today / (today + static_cast<double>(growth_.rows_before)),
                                  reach / (reach + coverage.high - coverage.low));
    if (weight < std::min(static_cast<double>(coverage.inputs) / 24, 1.0 / 3)) return;
    knots.insert(edge < knots.front() ? knots.begin() : knots.end(), edge);
    state_.numbers.push_back({column, std::move(knots)});
    notes_.push_back(fmt::format("{}: a new input for the values beyond its range",
                                 state_.columns[column].name));
  }

  /// The labels that a target lacks. None if they look like a slip, or like new names for the old
  /// classes: the reader then refuses them.
  std::vector<std::string> new_classes(const Target& target, const RawColumn& column) const {
    const LabelEncoder known(target);
    const std::vector<u64> counts = count_ids(table_, column);
    Dictionary keys;
    std::vector<std::string> labels;
    u64 known_rows = 0;
    u64 new_rows = 0;
    for (u32 code = 1; code < counts.size(); ++code) {
      const std::string_view label = column.dictionary.text(code);
      const bool is_known = known.find(label).has_value();
      (is_known ? known_rows : new_rows) += counts[code];
      if (!is_known && keys.add(label_key(label)) == labels.size()) labels.emplace_back(label);
    }
    const bool is_list = target.task == Task::multilabel;
    if ((target.task == Task::binary && new_rows <= labels.size()) ||
        (!is_list && known_rows == 0 && labels.size() > 1) ||
        target.classes.size() + labels.size() > (is_list ? kMaxLabels : kMaxClasses))
      return {};
    std::ranges::sort(labels);
    return labels;
  }

  void add_classes() {
    u64 end = 0;
    for (u32 index = 0; index < state_.targets.size(); ++index) {
      Target& target = state_.targets[index];
      const u64 width = target.width();
      end += width;
      if (target.task == Task::regression) continue;
      const auto labels = new_classes(target, table_.columns[table_.plan.targets[index]]);
      if (labels.empty()) continue;
      const bool was_binary = target.task == Task::binary;
      if (was_binary) target.task = Task::multiclass;
      const u64 weights_for_each = target.class_weights.size() / target.classes.size();
      target.classes.insert(target.classes.end(), labels.begin(), labels.end());
      target.class_weights.resize(weights_for_each * target.classes.size(), 1);
      TargetValues::insert_columns(state_.encoding_classes, end, target.width() - width);
      end += target.width() - width;
      notes_.push_back(fmt::format("{}{}: added to its classes: {}{}", was_binary ? kWarning : "",
                                   target.name, listed(labels),
                                   was_binary ? "; it is no longer binary" : ""));
    }
  }

  void review_sign(u32 index) {
    bool& never_negative = state_.targets[index].never_negative;
    if (!never_negative) return;
    for_each_value(table_.plan.targets[index], ValuePart::whole,
                   [&](float value) { never_negative &= value >= 0; });
  }

  /// Any text can be an id, so the reader finds no fault with words that became numbers.
  static void check_same_kind(const SchemaTable& table, const RawColumn& column) {
    const auto [known, known_numbers] = numbers_among(table.ids);
    const auto [found, found_numbers] = numbers_among(column.dictionary);
    const bool were_words = known > 1 && known_numbers == 0;
    if (!were_words || found < 2 || found_numbers < found) return;
    fail(ErrorCode::bad_input,
         "column {} has changed its type: it holds numbers such as {}, and the model has words "
         "such as {}",
         shown(column.plan.name), shown(column.dictionary.text(1)),
         shown(table.ids.text(table.ids.size() - 1)));
  }

  void grow_ids(u32 index) {
    const SchemaTable& old = before_.tables[index];
    std::vector<bool> is_seen(old.rows);
    TextMap<u64> counts;
    u64 min_count = 1;
    for (const SchemaField& field : state_.fields) {
      if (field.table != index) continue;
      const RawColumn& column = table_.columns[field.column];
      check_same_kind(old, column);
      min_count =
          std::max(min_count, count_given(options_.columns.min_count, column.plan.name, true));
      const std::vector<u64> own = count_ids(table_, column);
      for (u32 code = 0; code < own.size(); ++code) {
        if (own[code] == 0) continue;
        const u32 row = before_.row_of_id(old, column.dictionary.text(code));
        is_seen[row] = true;
        if (row == Schema::kReservedRow)
          counts.add(whole_spelling(column.dictionary.text(code))) += own[code];
      }
    }
    renew_vocabulary(index, is_seen, rank_ids(counts.keys, counts.values, min_count, state_.rules));
  }

  void grow_terms(const SchemaField& field, Threads& threads) {
    const SchemaTable& old = before_.tables[field.table];
    const RawColumn& column = table_.columns[field.column];
    const TermCounts counts(column.dictionary, count_ids(table_, column), threads);
    std::vector<bool> is_seen(old.rows);
    for (u32 row = 1; row < old.rows; ++row)
      is_seen[row] = counts.rows_with.find(old.ids.text(row - 1)).has_value();
    const u64 min_count = count_given(options_.columns.min_count, column.plan.name, true);
    renew_vocabulary(field.table, is_seen, counts.ranked(min_count, old.ids));
  }

  /// Forgets the rows that have long been idle, and adds the `fresh` ids after the others.
  void renew_vocabulary(u32 index, const std::vector<bool>& is_seen, const Dictionary& fresh) {
    const SchemaTable& old = before_.tables[index];
    SchemaTable table{old.name, old.kind};
    table.serials = {Schema::kReservedRow};
    table.idle = {0};
    table.ids.reserve(old.rows + fresh.size());
    for (u32 row = 1; row < old.rows; ++row) {
      const std::uint8_t idle = is_seen[row] ? 0 : one_run_later(old.idle, row);
      if (growth_.forget_after > 0 && idle >= growth_.forget_after) continue;
      table.ids.add(old.ids.text(row - 1));
      table.common_terms += row <= old.common_terms ? 1 : 0;
      table.serials.push_back(old.serial_of(row));
      table.idle.push_back(idle);
    }
    const u64 forgotten = old.rows - table.serials.size();
    table.serials_used = serial_count(old);
    require(table.serials_used + fresh.size() <= kMaxTableRows,
            "the table {} has had over {} ids; train a new model", shown(old.name), kMaxTableRows);
    for (u32 code = 0; code < fresh.size(); ++code) {
      table.ids.add(fresh.text(code));
      table.serials.push_back(table.serials_used++);
      table.idle.push_back(0);
    }
    table.rows = table.serials.size();
    if (table.rows == table.serials_used) table.serials.clear();
    state_.tables[index] = std::move(table);
    if (fresh.size() + forgotten == 0) return;
    notes_.push_back(fmt::format(
        "{}: {}{}", old.name,
        counted(fresh.size(), old.kind == SchemaTable::Kind::terms ? "new term" : "new id"),
        forgotten > 0 ? fmt::format(", and {} forgotten", forgotten) : ""));
  }

  void grow_date_part(const SchemaField& field) {
    const SchemaTable& old = before_.tables[field.table];
    std::set<float> values(old.values.begin(), old.values.end());
    for_each_value(field.column, field.part, [&](float value) { values.insert(value); });
    if (values.size() == old.values.size()) return;
    SchemaTable& table = state_.tables[field.table];
    table.values.assign(values.begin(), values.end());
    table.rows = SchemaTable::kFirstValueRow + values.size();
    table.serials_used = serial_count(old);
    table.serials.resize(SchemaTable::kFirstValueRow);
    std::iota(table.serials.begin(), table.serials.end(), 0);
    u32 row = SchemaTable::kFirstValueRow;
    for (const float value : values) {
      const bool is_old = std::ranges::binary_search(old.values, value);
      table.serials.push_back(is_old ? old.serial_of(row++) : table.serials_used++);
    }
  }

  /// Hashed rows double, since key % 2n is key % n or n more: both halves start as the old rows.
  void grow_cross(u32 index) {
    constexpr u64 kRowsForEachCombination = 4;
    SchemaField& field = state_.fields[index];
    SchemaTable& table = state_.tables[field.table];
    const std::vector<u64> ranges = exact_ranges(before_, before_.fields[index]);
    const u64 exact = exact_row_count(ranges);
    const u64 others = state_.combinations(field.cross) - exact;
    if (!ranges.empty() && others == 0 && field.exact_ranges.empty()) return;
    field.exact_ranges = ranges;
    const u64 given = count_given(options_.columns.hash_buckets, table.name, false);
    const u64 most = given > 0 ? given : cross_buckets_for(growth_.rows_before + table_.rows);
    // With as many rows as combinations, a hashed cross would pass for an exact one.
    const u64 wanted =
        std::min(most, ranges.empty() ? others - 1 : kRowsForEachCombination * others);
    u64 buckets = table.rows - 1 - exact;
    if (buckets == 0) buckets = std::max<u64>(wanted, 1);
    while (2 * buckets <= wanted) buckets *= 2;
    table.rows = 1 + exact + buckets;
  }

  const Schema::State& before_;
  Schema::State state_;
  const RawTable& table_;
  const LoadOptions& options_;
  LoadOptions::Growth growth_;
  Notes& notes_;
};

}  // namespace

Schema grown_schema(const Schema& schema, const RawTable& table, const LoadOptions& options,
                    Threads& threads, Notes& notes) {
  return SchemaGrower(schema, table, options, notes).grow(threads);
}

std::vector<u32> extended_columns(const Schema& before, const Schema& after) {
  const Schema::State& state = after.state();
  std::set<u32> columns;
  for (const SchemaNumber& number : std::span(state.numbers).subspan(before.state().numbers.size()))
    columns.insert(number.column);
  return {columns.begin(), columns.end()};
}

std::vector<u32> rows_before(const Schema::State& before, const Schema::State& after, u32 table) {
  const SchemaTable& old = before.tables[table];
  std::vector<u32> rows(after.tables[table].rows);
  if (old.kind == SchemaTable::Kind::cross) {
    const auto field = std::ranges::find(before.fields, table, &SchemaField::table);
    const u64 first_hashed = 1 + exact_row_count(exact_ranges(before, *field));
    const u64 buckets = old.rows - first_hashed;
    for (u64 row = 0; row < rows.size() && (row < first_hashed || buckets > 0); ++row)
      rows[row] = row < first_hashed ? row : first_hashed + (row - first_hashed) % buckets;
    return rows;
  }
  std::vector<std::pair<u32, u32>> by_serial;
  by_serial.reserve(old.rows);
  for (u32 row = 0; row < old.rows; ++row) by_serial.emplace_back(old.serial_of(row), row);
  std::ranges::sort(by_serial);
  for (u32 row = 0; row < rows.size(); ++row) {
    const u32 serial = after.tables[table].serial_of(row);
    const auto found = std::ranges::lower_bound(by_serial, std::pair(serial, 0U));
    if (found != by_serial.end() && found->first == serial) rows[row] = found->second;
  }
  return rows;
}

}  // namespace weft
