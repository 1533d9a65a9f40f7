#include "weft/data/infer/decide_schema.h"

#include <fmt/format.h>

#include <algorithm>

#include "weft/data/infer/conventions.h"
#include "weft/data/infer/cross_inputs.h"
#include "weft/data/infer/decide_targets.h"
#include "weft/data/infer/text_columns.h"
#include "weft/data/infer/text_signal.h"
#include "weft/data/infer/vocabulary.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

/// In fewer rows than this, it means nothing that no id recurs.
constexpr u64 kRowsToJudgeUniqueness = 50;
/// A number gets a table of exact values if one of them fills this share of the rows.
constexpr double kSpikeShare = 0.02;
constexpr u64 kLeastCountOfAmount = 8;

bool holds_fractions(const Dictionary& ids) {
  const u32 judged = std::min<u32>(ids.size(), 100);
  u32 fractions = 0;
  for (u32 code = 1; code < judged; ++code) {
    const double value = read_number(ids.text(code)).usual;
    fractions += std::abs(value - std::trunc(value)) > 0 ? 1 : 0;
  }
  return 2 * fractions > judged;
}

/// A vector has hundreds of components, whose distributions are smooth.
std::vector<float> thinned(const std::vector<float>& knots) {
  constexpr size_t kSpans = 16;
  if (knots.size() <= kSpans + 1) return knots;
  std::vector<float> fewer;
  for (size_t i = 0; i <= kSpans; ++i) fewer.push_back(knots[i * (knots.size() - 1) / kSpans]);
  return fewer;
}

class SchemaBuilder {
 public:
  SchemaBuilder(const RawTable& table, const Statistics& statistics, const ColumnRoles& roles,
                Notes& notes)
      : table_(table),
        statistics_(statistics),
        roles_(roles),
        notes_(notes),
        conventions_(table.columns) {}

  Schema build(Threads& threads) {
    state_.source_columns = roles_.names.all();
    state_.missing = table_.plan.missing.words();
    state_.layout = table_.layout;
    state_.rules = table_.plan.rules;
    remember_decimal_marks();
    state_.targets = decide_targets(table_, statistics_, roles_, notes_);
    if (table_.plan.weight) {
      state_.weight = table_.columns[*table_.plan.weight].plan.name;
      state_.weight_scale = statistics_.weight_mean;
      if (!(state_.weight_scale > 0)) {
        fail(ErrorCode::bad_input, "the weight {} is zero in every row", shown(state_.weight));
      }
    }
    for (u32 index = 0; index < table_.columns.size(); ++index)
      is_text_.push_back(reads_as_text(index));
    for (const u32 index : useful_columns()) {
      add_column(index);
      if (is_text_[index]) add_terms(index, threads);
    }
    threads.run(members_.size(), [&](u64 table) { fill_vocabulary(table); });
    for (const CrossRole& cross : roles_.crosses) add_named_cross(state_, cross, statistics_.rows);
    return make_schema(std::move(state_));
  }

 private:
  const ColumnRole& role_of(u32 index) const { return roles_.of(table_.columns[index].plan.name); }

  /// A file with no comma among its numbers says nothing about the next one's 1,234.
  void remember_decimal_marks() {
    const auto has_say = [](const RawColumn& column) {
      return column.plan.has_values() && column.plan.type != CellType::date &&
             !column.plan.is_written;
    };
    const auto tells = [&](const RawColumn& column) {
      return has_say(column) && (column.plan.given || column.evidence.has_commas);
    };
    if (std::ranges::none_of(table_.columns, tells)) return;
    for (const RawColumn& column : table_.columns) {
      const auto choice = conventions_.choose(column);
      if (choice && has_say(column)) state_.decimal_commas[column.plan.name] = *choice;
    }
  }

  u64 distinct_ids(u32 index) const {
    const auto& counts = statistics_.columns[index].id_counts;
    return counts.size() - std::count(counts.begin(), counts.end(), 0);
  }

  bool reads_as_text(u32 index) const {
    const RawColumn& column = table_.columns[index];
    const ColumnRole& role = role_of(index);
    const bool may_be = column.plan.type == CellType::id && !column.plan.has_values() &&
                        !column.plan.hashed && !column.is_target && !role.is_categorical &&
                        state_.rules >= ReadingRules::schema4;
    return role.is_text ||
           (may_be && holds_text(column.dictionary, statistics_.columns[index].id_counts));
  }

  bool is_only_text(u32 index) const {
    const auto is_in = [&](const CrossRole& cross) {
      return std::ranges::count(cross.inputs, table_.columns[index].plan.name) > 0;
    };
    return is_text_[index] && !role_of(index).is_categorical &&
           !texts_repeat(statistics_.columns[index].id_counts) &&
           std::ranges::none_of(roles_.crosses, is_in);
  }

  bool is_nearly_unique(u32 index) const {
    return !is_text_[index] && table_.columns[index].plan.type == CellType::id &&
           !table_.columns[index].plan.with_number && statistics_.rows >= kRowsToJudgeUniqueness &&
           20 * distinct_ids(index) >= 19 * statistics_.rows;
  }

  bool is_unique(u32 index) const {
    return is_nearly_unique(index) && distinct_ids(index) == statistics_.rows;
  }

  bool is_constant(u32 index) const {
    const ColumnPlan& plan = table_.columns[index].plan;
    if (plan.has_ids()) return !plan.hashed && distinct_ids(index) <= (plan.type == CellType::id);
    const auto is_one_value = [](const ValueSummary& summary) {
      return summary.knots.size() + (summary.missing > 0) <= 1;
    };
    return is_one_value(statistics_.columns[index].parts[0]) &&
           std::ranges::all_of(statistics_.columns[index].components, is_one_value);
  }

  std::vector<u32> useful_columns() {
    std::vector<u32> all;
    std::vector<u32> useful;
    std::vector<std::string> constant;
    std::vector<std::string> unique;
    for (u32 index = 0; index < table_.columns.size(); ++index) {
      if (table_.columns[index].is_target || index == table_.plan.weight ||
          role_of(index).only_splits)
        continue;
      all.push_back(index);
      const std::string& name = table_.columns[index].plan.name;
      const bool required = role_of(index).required;
      if (!required && (is_constant(index) || is_unique(index))) {
        (is_constant(index) ? constant : unique).push_back(name);
        continue;
      }
      useful.push_back(index);
      if (is_unique(index) || (statistics_.columns[index].parts[0].counts_rows && !required &&
                               statistics_.rows >= kRowsToJudgeUniqueness)) {
        notes_.push_back(fmt::format(
            "column {} is unique in each row; if it only names the rows, give it to --ignore",
            shown(name)));
      } else if (is_nearly_unique(index) && !required) {
        notes_.push_back(fmt::format(
            "column {} is nearly unique in each row; give it to --ignore, or if it holds words, "
            "to --text",
            shown(name)));
      }
    }
    if (all.empty()) {
      fail(ErrorCode::bad_input,
           "there is no column to learn from besides the target {}; check --separator and --ignore",
           shown(state_.targets[0].name));
    }
    const char* fate = useful.empty() ? "of little use" : "left out";
    const char* gravity = useful.empty() ? "" : kWarning;
    if (!unique.empty()) {
      notes_.push_back(fmt::format(
          "{}unique in each row, and so {} (see --categorical, --text and --ignore): {}", gravity,
          fate, listed(unique)));
    }
    if (!constant.empty()) {
      notes_.push_back(
          fmt::format("{}the same in each row, and so {}: {}", gravity, fate, listed(constant)));
    }
    return useful.empty() ? all : useful;
  }

  void add_column(u32 index) {
    const RawColumn& raw = table_.columns[index];
    const ColumnPlan& plan = raw.plan;
    const u32 column = state_.columns.size();
    state_.columns.push_back({plan.name, plan.type, plan.separator});
    check_text(raw);
    const auto& parts = statistics_.columns[index].parts;
    const ValueSummary& whole = parts[0];
    if (plan.with_number && whole.knots.size() > 1)
      state_.numbers.push_back({column, knots_of_number(whole)});
    if (is_only_text(index)) return;
    if (plan.type == CellType::vector) {
      state_.columns.back().dimensions = plan.dimensions;
      for (u32 component = 0; const ValueSummary& own : statistics_.columns[index].components)
        state_.numbers.push_back(
            {.column = column, .knots = thinned(own.knots), .component = component++});
      return;
    }
    if (plan.has_ids()) {
      note_look_alikes(raw, notes_);
      if (plan.type == CellType::list && holds_fractions(raw.dictionary)) {
        notes_.push_back(
            fmt::format("column {} holds lists of numbers, which are read as ids; if they are "
                        "vectors, give it to --numeric",
                        shown(plan.name)));
      }
      const Pooling pooling = plan.type == CellType::list ? role_of(index).pooling : Pooling::none;
      state_.fields.push_back({id_table_for(index), column, pooling});
      return;
    }

    state_.columns.back().strays = raw.evidence.only_placeholders() ? 0 : raw.evidence.words.count;
    if (plan.type == CellType::number) return add_number(column, whole);
    state_.numbers.push_back({column, whole.knots});
    state_.columns.back().month_first = conventions_.choose(raw);
    state_.columns.back().zone = plan.zone;
    state_.columns.back().first_day = plan.first_day;
    if (!whole.knots.empty())
      state_.columns.back().range = {whole.knots.front(), whole.knots.back()};
    const auto& ignored = role_of(index).ignored_parts;
    if (ignored[0]) state_.numbers.back().knots.clear();
    for (size_t part = 1; part < parts.size(); ++part) {
      if (ignored[part] || parts[part].frequent.size() < 2) continue;
      add_value_field(static_cast<ValuePart>(part), parts[part], parts[part].frequent);
    }
  }

  void add_terms(u32 index, Threads& threads) {
    const RawColumn& raw = table_.columns[index];
    SchemaTable table{raw.plan.name + (is_only_text(index) ? "" : ".terms"),
                      SchemaTable::Kind::terms};
    while (table.name != raw.plan.name && roles_.names.find(table.name)) table.name += '_';
    const TermCounts counts(raw.dictionary, statistics_.columns[index].id_counts, threads);
    const ColumnRole& role = role_of(index);
    // Rare terms all but name their rows, so a network would learn the noise in the targets by
    // them.
    const bool is_noise = !role.is_text && role.min_count == 1 &&
                          !terms_predict_targets(table_, raw, statistics_.held_out);
    counts.fill(table, is_noise ? counts.rows / 10 : role.min_count);
    if (is_noise) {
      notes_.push_back(
          fmt::format("the words of column {} say little about the target, so only the commonest "
                      "are used (see --text)",
                      shown(raw.plan.name)));
    }
    const u32 column = state_.columns.size() - 1;
    state_.fields.push_back({add_table(std::move(table)), column, Pooling::sqrtn});
  }

  std::vector<float> knots_of_number(const ValueSummary& summary) const {
    return state_.rules < ReadingRules::schema4 ? summary.knots
                                                : knots_by_rank_and_size(summary.knots);
  }

  void add_number(u32 column, const ValueSummary& summary) {
    state_.numbers.push_back({column, knots_of_number(summary)});
    std::vector<float> values;
    if (summary.commonest_share >= kSpikeShare && summary.knots.size() > 2)
      values = summary.frequent;
    // A measurement's values recur by rounding, and embeddings of them would learn noise.
    if (state_.rules >= ReadingRules::schema4 && summary.knots.size() > kFewValues)
      values = summary.spikes;
    if (!values.empty() || summary.missing > 0) add_value_field(ValuePart::whole, summary, values);
  }

  void add_value_field(ValuePart part, const ValueSummary& summary,
                       const std::vector<float>& values) {
    const u32 column = state_.columns.size() - 1;
    SchemaTable table{state_.columns[column].name, SchemaTable::Kind::values};
    if (part != ValuePart::whole) {
      table.name = table.name + "." + kValuePartNames[static_cast<size_t>(part)];
    }
    table.values = values;
    table.rows = SchemaTable::kFirstValueRow + table.values.size();
    table.has_missing = summary.missing > 0;
    state_.fields.push_back({add_table(std::move(table)), column, Pooling::none, part});
  }

  u32 add_table(SchemaTable table) {
    state_.tables.push_back(std::move(table));
    members_.emplace_back();
    return state_.tables.size() - 1;
  }

  u32 id_table_for(u32 index) {
    std::vector<std::string> group = {table_.columns[index].plan.name};
    const std::string own = group[0];
    for (const std::vector<std::string>& shared : roles_.shares) {
      if (std::ranges::count(shared, own) > 0) group = shared;
    }
    const u64 buckets = role_of(index).hash_buckets;
    for (const std::string& member : group) {
      require(roles_.of(member).hash_buckets == buckets,
              "{} and {} share a table, so --hash-buckets must be the same for both", shown(member),
              shown(own));
    }
    const u32 table = id_tables_.add(group[0], state_.tables.size());
    if (table == state_.tables.size()) {
      add_table({fmt::format("{}", fmt::join(group, "+")),
                 buckets > 0 ? SchemaTable::Kind::hashed : SchemaTable::Kind::ids, 1 + buckets});
    }
    if (buckets == 0) members_[table].push_back(index);
    return table;
  }

  void fill_vocabulary(u64 index) {
    const std::vector<u32>& members = members_[index];
    if (members.empty()) return;
    SchemaTable& table = state_.tables[index];
    if (members.size() == 1) {
      const RawColumn& column = table_.columns[members[0]];
      std::vector<u64> counts = statistics_.columns[members[0]].id_counts;
      // Beside codes such as T for a trace, most measurements are no ids.
      const bool are_measured = column.evidence.words.count > 0 && column.evidence.fractions[0] > 0;
      for (u32 code = 0; are_measured && code < column.numbers.size(); ++code) {
        if (counts[code] < kLeastCountOfAmount && !std::isnan(column.numbers[code]))
          counts[code] = 0;
      }
      table.ids = rank_ids(column.dictionary, std::move(counts), role_of(members[0]).min_count,
                           state_.rules);
    } else {
      TextMap<u64> counts;
      u64 min_count = 1;
      for (const u32 member : members) {
        const Dictionary& own = table_.columns[member].dictionary;
        min_count = std::max(min_count, role_of(member).min_count);
        for (u32 code = 0; code < own.size(); ++code)
          counts.add(own.text(code)) += statistics_.columns[member].id_counts[code];
      }
      table.ids = rank_ids(counts.keys, counts.values, min_count, state_.rules);
    }
    table.rows = u64{table.ids.size()} + 1;
  }

  const RawTable& table_;
  const Statistics& statistics_;
  const ColumnRoles& roles_;
  Notes& notes_;
  Conventions conventions_;
  Schema::State state_;
  std::vector<bool> is_text_;              ///< For each raw column.
  std::vector<std::vector<u32>> members_;  ///< For each table, the raw columns that give it ids.
  TextMap<u32> id_tables_;                 ///< By the first column that each is for.
};

}  // namespace

Schema decide_schema(const RawTable& table, const Statistics& statistics, const ColumnRoles& roles,
                     Threads& threads, Notes& notes) {
  return SchemaBuilder(table, statistics, roles, notes).build(threads);
}

}  // namespace weft
