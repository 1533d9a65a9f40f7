#include "weft/data/encode/schema_reader.h"

#include <set>

#include "weft/data/encode/date_ranges.h"
#include "weft/data/infer/column_types.h"
#include "weft/data/infer/conventions.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

/// Dictionaries only save looking ids up again, so they are emptied when they outgrow this.
constexpr u64 kMostDictionaryBytes = u64{4} << 20;
constexpr u64 kMostEncodedValues = u64{1} << 20;

Expectation expectation_of_schema(const Schema& schema, const EncodeOptions& options,
                                  const std::string& split_by) {
  const Schema::State& state = schema.state();
  std::set<std::string> needed(options.keep.begin(), options.keep.end());
  if (!split_by.empty()) needed.insert(split_by);
  std::vector<std::string> targets;
  targets.reserve(state.targets.size());
  for (const Target& target : state.targets) targets.push_back(target.name);
  if (options.with_targets) {
    needed.insert(targets.begin(), targets.end());
    needed.insert(state.weight);
  }
  for (const SchemaColumn& column : state.columns) needed.insert(column.name);
  std::map<std::string, const SchemaTable*, std::less<>> tables;
  for (const SchemaField& field : state.fields) {
    if (field.cross.empty() && !state.has_terms(field))
      tables[state.columns[field.column].name] = &state.tables[field.table];
  }
  const auto knows_id = [&state, tables = std::move(tables)](std::string_view column,
                                                             std::string_view id) {
    const auto table = tables.find(column);
    return table != tables.end() && table->second->kind == SchemaTable::Kind::ids &&
           state.row_of_id(*table->second, id) != Schema::kReservedRow;
  };
  return {state.source_columns,
          state.source_columns,
          targets,
          state.weight,
          ColumnNames(),
          ColumnNames(),
          state.rules,
          ColumnNames({needed.begin(), needed.end()}),
          state.layout,
          knows_id,
          !options.keep.empty()};
}

ColumnPlan plan_of_target(const Target& target) {
  ColumnPlan plan{target.name, CellType::id, false, target.separator};
  if (target.task == Task::regression) plan.type = CellType::precise;
  if (target.task == Task::multilabel) plan.type = CellType::list;
  if (target.loss.has_log_link()) plan.unsigned_for = target.loss.text();
  return plan;
}

}  // namespace

SchemaReader::SchemaReader(const Input& input, const Schema& schema, const EncodeOptions& options,
                           std::shared_ptr<PageStore> store, Threads& threads,
                           const ColumnOptions& columns)
    : source_(input.source()),
      state_(schema.state()),
      threads_(threads),
      scanner_(input, expectation_of_schema(schema, options, columns.split_by), threads,
               summary_.notes),
      table_(make_plan(options, columns), std::move(store)),
      encoder_(schema, table_) {}

ReadPlan SchemaReader::make_plan(const EncodeOptions& options, const ColumnOptions& named) {
  ReadPlan plan{.missing = MissingCells(source_.read.missing.value_or(state_.missing)),
                .keep = options.keep,
                .rules = state_.rules};
  const RowOrigin& origin = scanner_.origin();
  std::vector<RawColumn> columns;
  std::vector<const std::string*> claims(origin.columns.all().size());
  for (const SchemaColumn& column : state_.columns) {
    const u32 index = origin.index_of(column.name, "the model needs");
    if (const std::string* rival = std::exchange(claims[index], &column.name)) {
      fail(ErrorCode::bad_input, "the model needs both {} and {}, but {} has only {}",
           shown(*rival), shown(column.name), origin.name, shown(origin.columns.all()[index]));
    }
    columns.push_back({{column.name, column.type, false, column.separator}});
    columns.back().plan.remembered = column.month_first;
    columns.back().plan.known_strays = column.strays;
    columns.back().plan.zone = column.zone;
    columns.back().plan.first_day = column.first_day;
    columns.back().plan.dimensions = column.dimensions;
  }
  for (const SchemaNumber& number : state_.numbers) {
    ColumnPlan& column = columns[number.column].plan;
    column.with_number = column.has_ids();
  }
  for (const SchemaField& field : state_.fields) {
    if (state_.tables[field.table].kind == SchemaTable::Kind::hashed) {
      columns[field.column].plan.hashed = true;
    }
  }
  for (const std::string& name : options.keep) origin.index_of(name, options.keep_flag + " names");
  if (options.with_targets) {
    for (const Target& target : state_.targets) {
      origin.index_of(target.name, "is the model's target");
      plan.targets.push_back(columns.size());
      columns.push_back({plan_of_target(target)});
      if (target.task != Task::multilabel) continue;
      plan_label_lists(columns.back().plan, scanner_.sample(target.name, "", plan.missing),
                       state_.rules, target.classes.size());
    }
    if (!state_.weight.empty() && origin.columns.find(state_.weight)) {
      plan.weight = columns.size();
      columns.push_back({{state_.weight, CellType::number}});
      if (state_.rules > ReadingRules::schema1) scanner_.skip_weightless_rows(state_.weight);
    } else if (!state_.weight.empty()) {
      summary_.notes.push_back(fmt::format("{} has no weight column {}, so all rows count alike",
                                           origin.name, shown(state_.weight)));
    }
  }
  const auto splits = [&](const RawColumn& column) { return column.plan.name == named.split_by; };
  if (!named.split_by.empty() && std::ranges::none_of(columns, splits))
    columns.push_back({plan_of_split(named, plan.missing)});
  for (RawColumn& column : columns) {
    column.plan.is_exact = splits(column) && column.plan.type == CellType::number &&
                           state_.rules >= ReadingRules::schema4;
  }

  settle_conventions(columns, plan);
  return plan;
}

ColumnPlan SchemaReader::plan_of_split(const ColumnOptions& named, const MissingCells& missing) {
  const std::string& name = named.split_by;
  ColumnPlan plan{
      name,
      guess_type(name, scanner_.sample(name, "--split-by names", missing), state_.rules).type};
  if (std::ranges::count(named.categorical, name) > 0) plan.type = CellType::id;
  if (std::ranges::count(named.numeric, name) > 0) plan.type = CellType::number;
  for (const std::string& entry : named.dates) {
    if (const auto [column, order] = date_entry(entry, scanner_.origin()); column == name) {
      plan.type = CellType::date;
      plan.remembered = order;
    }
  }
  if (plan.type == CellType::date) plan.zone.emplace();
  return plan;
}

void SchemaReader::settle_conventions(std::vector<RawColumn>& columns, ReadPlan& plan) {
  const RowOrigin& origin = scanner_.origin();
  std::map<u32, std::optional<bool>> orders;
  for (const std::string& entry : source_.read.dates) {
    const auto [name, month_first] = date_entry(entry, origin);
    orders[origin.index_of(name, "--dates names")] = month_first;
  }
  for (RawColumn& column : columns) {
    ColumnPlan& own = column.plan;
    if (!own.has_values()) continue;
    if (own.type == CellType::date) {
      own.given = orders[origin.index_of(own.name, "")];
    } else {
      own.remembered = state_.decimal_comma(own.name);
      give_decimal_mark(own, source_, origin);
    }
    column.evidence =
        evidence_of(scanner_.sample(own.name, "the model needs", plan.missing), own.type);
  }
  const Conventions conventions(columns);
  for (const RawColumn& column : columns) {
    plan.columns.emplace_back(column.plan).other_convention =
        conventions.choose(column).value_or(false);
  }
}

bool SchemaReader::read_more() {
  if (!scanner_.scan(table_)) return false;
  // Rows already handed on cannot be read again, so a convention that proves wrong is an error.
  const Conventions conventions(table_.columns);
  for (RawColumn& column : table_.columns) {
    check_text(column);
    const auto choice = conventions.choose(column);
    if (column.evidence.ambiguous.count > 0 && choice != column.plan.other_convention)
      fail_ambiguous(column);
    column.plan.other_convention = choice.value_or(false);
  }
  return true;
}

std::pair<Dataset, Dataset> SchemaReader::split(const Schema& schema, const RowSplit& held_out,
                                                const std::shared_ptr<PageStore>& store) {
  Encoder encoder(schema, table_);
  if (std::ranges::count(encoder.unknown_labels(threads_), true) > 0) {
    fail(ErrorCode::bad_input, "{}", encoder.targets().unknown_class_error());
  }
  const auto [train, validation] = encoder.encode(held_out, store, true, threads_);
  return {train, validation};
}

void SchemaReader::read_all() {
  while (read_more()) {
  }
}

Dataset SchemaReader::encode(const std::shared_ptr<PageStore>& store) {
  Dataset data = encoder_.encode(encoder_.unknown_labels(threads_), store, true, threads_)[0];
  summary_.rows = data.rows;
  summary_.rows_with_unknown_label = table_.rows - data.rows;
  return data;
}

void SchemaReader::stream(FunctionRef<void(const EncodedChunk&)> consume) {
  // A few bytes of text can stand for thousands of labels.
  const u64 width = state_.fields.size() + state_.number_count() + encoder_.targets().width();
  const u64 most_rows = ceil_div(kMostEncodedValues, width);
  for (; read_more(); forget_rows()) {
    const RowSplit unknown = encoder_.unknown_labels(threads_);
    for (u64 first = 0, end = 0; first < table_.rows; first = end) {
      end = std::min(first + most_rows, table_.rows);
      EncodedChunk chunk{
          encoder_.encode(unknown, std::make_shared<PageStore>(), false, threads_, first, end)[0]};
      for (std::vector<std::string>& cells : table_.kept) {
        std::vector<std::string>& kept = chunk.kept.emplace_back();
        for (u64 row = first; row < end; ++row) {
          if (!unknown[row]) kept.push_back(std::move(cells[row]));
        }
      }
      summary_.rows += chunk.data.rows;
      summary_.rows_with_unknown_label += end - first - chunk.data.rows;
      if (chunk.data.rows > 0) consume(chunk);
    }
  }
}

void SchemaReader::forget_rows() {
  table_.rows = 0;
  for (std::vector<std::string>& cells : table_.kept) cells.clear();
  table_.blocks.clear();
  table_.store = std::make_shared<PageStore>();

  u64 dictionary_bytes = 0;
  for (const RawColumn& column : table_.columns) dictionary_bytes += column.dictionary.bytes();
  if (dictionary_bytes > kMostDictionaryBytes) {
    for (RawColumn& column : table_.columns) {
      (column.dictionary = {}).add("");
      column.numbers.clear();
      column.label_places.resize(1);
    }
    encoder_.forget_codes();
  }
}

EncodeSummary SchemaReader::finish() {
  summary_.rows_without_target = table_.rows_without_target.count;
  review_reading(table_, false, summary_.notes);
  if (const u64 unknown = summary_.rows_with_unknown_label; unknown > summary_.rows) {
    fail(ErrorCode::bad_input, "{}. To skip such rows, list it in --missing",
         encoder_.targets().unknown_class_error());
  } else if (unknown > 0) {
    summary_.notes.push_back(
        fmt::format("{}skipped {} with a label that the training rows lack, such as {}", kWarning,
                    counted(unknown, "row"), encoder_.targets().first_unknown_class()));
  }
  if (const std::string& label = encoder_.targets().first_unknown_in_list(); !label.empty()) {
    summary_.notes.push_back(fmt::format(
        "{}labels that the training rows lack are not scored, such as {}", kWarning, label));
  }
  for (size_t field = 0; field < state_.fields.size(); ++field) {
    const u64 count = encoder_.unseen()[field];
    if (count == 0) continue;
    const SchemaField& about = state_.fields[field];
    const std::string& name = state_.columns[about.column].name;
    summary_.unseen_ids.emplace_back(name, count);
    const Dictionary& known = state_.tables[about.table].ids;
    // Amounts that are ids too are often new, and a bag may well have some new id in each row.
    const bool is_amount = table_.columns[about.column].plan.with_number;
    if (about.pooling != Pooling::none || is_amount || 2 * count <= summary_.rows ||
        known.size() == 0)
      continue;
    // One new id is an everyday matter for a server.
    summary_.notes.push_back(
        fmt::format("{}in {} of {}, column {} has unseen ids like {}, but training had ids like "
                    "{}; check that they are written alike",
                    count > 1 ? kWarning : "", count, counted(summary_.rows, "row"), shown(name),
                    shown(encoder_.first_unseen(field)), shown(known.text(known.size() - 1))));
  }
  for (u32 column = 0; column < state_.columns.size(); ++column) {
    if (const u64 count = encoder_.dates_outside()[column]; count > 0)
      summary_.notes.push_back(outside_range_note(state_.columns[column], count, summary_.rows));
  }
  return std::move(summary_);
}

}  // namespace weft
