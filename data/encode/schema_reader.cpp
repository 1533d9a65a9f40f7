#include "weft/data/encode/schema_reader.h"

#include "weft/data/infer/conventions.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

/// Dictionaries only save looking ids up again, so they are emptied when they outgrow this.
constexpr u64 kMostDictionaryBytes = u64{16} << 20;

Expectation expectation_of_schema(const Schema::State& state) {
  return {state.source_columns, state.source_columns, state.target};
}

}  // namespace

SchemaReader::SchemaReader(const Input& input, const Schema& schema, const EncodeOptions& options,
                           std::shared_ptr<PageStore> store, Threads& threads)
    : read_(input.source().read),
      state_(schema.state()),
      threads_(threads),
      scanner_(input, expectation_of_schema(state_), threads, summary_.notes),
      table_(make_plan(options), std::move(store)),
      encoder_(schema, table_) {}

std::optional<bool> SchemaReader::month_first(size_t column) const {
  return column < state_.columns.size() ? state_.columns[column].month_first : std::nullopt;
}

ReadPlan SchemaReader::make_plan(const EncodeOptions& options) {
  ReadPlan plan{.missing = MissingCells(read_.missing.value_or(state_.missing)),
                .keep = options.keep};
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
  }
  for (const SchemaField& field : state_.fields) {
    if (state_.tables[field.table].kind == SchemaTable::Kind::hashed) {
      columns[field.column].plan.hashed = true;
    }
  }
  for (const std::string& name : options.keep) origin.index_of(name, "--keep names");
  if (options.with_targets) {
    origin.index_of(state_.target, "is the model's target");
    plan.target = columns.size();
    columns.push_back(
        {{state_.target, state_.task == Task::regression ? CellType::precise : CellType::id}});
    if (!state_.weight.empty() && origin.columns.find(state_.weight)) {
      plan.weight = columns.size();
      columns.push_back({{state_.weight, CellType::number}});
    } else if (!state_.weight.empty()) {
      summary_.notes.push_back(fmt::format("{} has no weight column {}, so all rows count alike",
                                           origin.name, shown(state_.weight)));
    }
  }

  for (RawColumn& column : columns) {
    if (column.plan.has_ids()) continue;
    column.evidence = sample_evidence(scanner_, column.plan.name, "the model needs", plan.missing,
                                      column.plan.type == CellType::date);
  }
  const Conventions conventions(read_, columns);
  for (size_t i = 0; i < columns.size(); ++i) {
    plan.columns.push_back(columns[i].plan);
    plan.columns[i].other_convention =
        conventions.choose(columns[i], month_first(i)).value_or(false);
  }
  return plan;
}

bool SchemaReader::read_more() {
  if (!scanner_.scan(table_)) return false;
  // Rows already handed on cannot be read again, so a convention that proves wrong is an error.
  const Conventions conventions(read_, table_.columns);
  for (size_t i = 0; i < table_.columns.size(); ++i) {
    const RawColumn& column = table_.columns[i];
    if (conventions.choose(column, month_first(i)) != column.plan.other_convention) {
      fail_ambiguous(column);
    }
  }
  return true;
}

EncodedChunk SchemaReader::take(const std::shared_ptr<PageStore>& store) {
  EncodedChunk chunk{encoder_.encode(RowSplit(table_.rows), store, true, threads_)[0],
                     std::exchange(table_.kept, decltype(table_.kept)(table_.kept.size()))};
  summary_.rows += std::exchange(table_.rows, 0);
  table_.blocks.clear();
  table_.store = std::make_shared<PageStore>();

  u64 dictionary_bytes = 0;
  for (const RawColumn& column : table_.columns) dictionary_bytes += column.dictionary.bytes();
  if (dictionary_bytes > kMostDictionaryBytes) {
    for (RawColumn& column : table_.columns) (column.dictionary = {}).add("");
    table_.label_places.resize(1);
    encoder_.forget_codes();
  }
  return chunk;
}

EncodeSummary SchemaReader::finish() {
  summary_.rows_without_target = table_.rows_without_target.count;
  review_reading(table_, read_, summary_.notes);
  for (size_t field = 0; field < state_.fields.size(); ++field) {
    const u64 count = encoder_.unseen()[field];
    if (count == 0) continue;
    const SchemaField& about = state_.fields[field];
    const std::string& name = state_.columns[about.column].name;
    summary_.unseen_ids.emplace_back(name, count);
    const Dictionary& known = state_.tables[about.table].ids;
    const bool nearly_all = count >= 10 && 10 * count >= 9 * summary_.rows;
    if (about.pooling != Pooling::none || !nearly_all || known.size() == 0) {
      continue;
    }
    summary_.notes.push_back(fmt::format(
        "column {} has ids like {}, but training had ids like {}; check that they are written "
        "alike",
        shown(name), shown(encoder_.first_unseen(field)), shown(known.text(known.size() - 1))));
  }
  return std::move(summary_);
}

}  // namespace weft
