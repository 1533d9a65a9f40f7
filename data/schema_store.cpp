// The stored form of a schema. What is read is checked, so that it is safe to encode with.
#include "weft/data/encode/id_usage.h"
#include "weft/data/limits.h"
#include "weft/data/stored_object.h"

namespace weft {
namespace {

using Stored = const StoredObject&;
using TableKind = SchemaTable::Kind;

constexpr const char* kTypeNames[] = {"id", "list", "number", "precise", "date", "vector"};
constexpr const char* kTableKindNames[] = {"ids", "hashed", "values", "cross", "terms"};

void store_reading(Stored json, Schema::State& state) {
  Layout& layout = state.layout;
  json.value("sparse", layout.is_sparse);
  json.value("separator", layout.separator);
  json.value("encoding", layout.encoding);
  json.value("header", layout.has_header);
  json.value("skipped_lines", layout.skipped_lines);
  json.value("first_line_hash", layout.first_line_hash);
  json.value("decimal_commas", state.decimal_commas);
  json.check(layout.separator.find_first_of("\"\r\n") == std::string::npos &&
                 (layout.separator.size() < 2 || trimmed(layout.separator) == layout.separator),
             "separator");
}

void store_loss(Stored json, Target& target) {
  std::string text = target.loss.text();
  json.value("loss", text);
  try {
    if (json.reads()) target.loss = Loss::parse(text);
  } catch (const Error&) {
    json.check(false, "loss");
  }
  json.check(target.classes.empty() &&
                 (target.loss.kind != Loss::Kind::huber || target.loss.parameters.size() == 1),
             "loss");
}

void store_target(Stored json, Target& target) {
  json.value("target", target.name);
  json.name("task", target.task, kTaskNames);
  json.value("classes", target.classes);
  json.value("target_mean", target.offset);
  json.value("target_scale", target.scale);
  json.optional("log_unit", target.log_unit);
  json.optional("never_negative", target.never_negative);
  json.optional("class_weights", target.class_weights);
  json.optional("label_separator", target.separator);
  json.optional("labels", target.labels);
  if (json.has("loss", target.loss.kind != Loss::Kind::standard)) store_loss(json, target);

  const u64 classes = target.classes.size();
  const bool is_list = target.task == Task::multilabel;
  json.check(target.task == Task::multiclass ? classes >= 2 && classes <= kMaxClasses
             : is_list                       ? classes >= 1 && classes <= kMaxLabels
                                             : classes == (target.task == Task::binary ? 2 : 0),
             "classes");
  json.check(target.scale > 0, "scale");
  json.check(target.log_unit == 0 || (target.log_unit > 0 && target.loss.follows_order()),
             "log_unit");
  json.check(
      target.class_weights.empty() || (target.class_weights.size() == classes * (is_list ? 2 : 1) &&
                                       std::ranges::min(target.class_weights) > 0),
      "class weights");
  json.check(target.separator.empty() != is_list, "separator");
}

void store_date_range(Stored json, SchemaColumn& column) {
  json.value("range", column.range);
  json.check(column.type == CellType::date && !column.range.empty() &&
                 std::ranges::is_sorted(column.range) &&
                 std::isfinite(column.range.back() - column.range.front()),
             "range");
  std::vector<std::string> names;
  names.reserve(column.in_range_only.size());
  for (const ValuePart part : column.in_range_only)
    names.emplace_back(kDatePartNames[static_cast<size_t>(part)]);
  json.value("in_range_only", names);
  for (size_t i = 0; json.reads() && i < names.size(); ++i) {
    const auto part = std::ranges::find(kDatePartNames, names[i]);
    json.check(part != kDatePartNames.end(), "in_range_only");
    column.in_range_only.push_back(static_cast<ValuePart>(part - kDatePartNames.begin()));
  }
}

void store_column(Stored json, SchemaColumn& column) {
  json.value("name", column.name);
  json.name("type", column.type, kTypeNames);
  json.optional("separator", column.separator);
  json.optional("strays", column.strays);
  json.optional("first_day", column.first_day);
  if (column.type == CellType::vector)
    json.index("dimensions", column.dimensions, kMaxDimensions + 1);
  json.check(column.type != CellType::precise, "type");
  json.check((column.dimensions > 0) == (column.type == CellType::vector), "dimensions");
  json.check(column.separator.empty() == (column.type != CellType::list), "separator");
  if (json.has("month_first", column.month_first.has_value()))
    json.value("month_first",
               column.month_first ? *column.month_first : column.month_first.emplace());
  if (json.has("range", !column.range.empty())) store_date_range(json, column);
  std::string zone = column.zone ? column.zone->name() : "";
  json.optional("zone", zone);
  if (json.reads() && !zone.empty() && !(column.zone = TimeZone::named(zone))) {
    fail(ErrorCode::unavailable,
         "the model's time zone {} is not among the system's (Debian: tzdata)", shown(zone));
  }
}

void store_table(Stored json, SchemaTable& table) {
  json.value("name", table.name);
  json.name("kind", table.kind, kTableKindNames);
  json.index("rows", table.rows, kMaxTableRows + 1);
  json.check(table.rows >= (table.has_vocabulary() ? 1 : 2), "rows");
  if (table.kind == TableKind::values) {
    json.rising("values", table.values);
    json.value("has_missing", table.has_missing);
    json.check(table.rows == SchemaTable::kFirstValueRow + table.values.size(), "rows");
  }
  if (table.kind == TableKind::terms) json.index("common_terms", table.common_terms, table.rows);
  if (!table.has_vocabulary()) return;
  if (json.reads()) table.ids.reserve(std::min(table.rows, json.bytes_left() / sizeof(u32)));
  // Each id is a little-endian 32-bit length and its bytes.
  for (u32 code = 0; code + 1 < table.rows; ++code) {
    std::string_view id = json.reads() ? "" : table.ids.text(code);
    u32 size = id.size();
    json.bytes(sizeof size, &size).copy(reinterpret_cast<char*>(&size), sizeof size);
    id = json.bytes(size, id.data());
    if (json.reads()) json.check(table.ids.add(id) == code, "vocabulary");
  }
}

/// These arrays follow all the vocabularies.
void store_growth(Stored json, SchemaTable& table) {
  if (json.has("serials", !table.serials.empty())) {
    json.index("serials", table.serials_used, kMaxTableRows + 1);
    json.array(table.serials, table.rows);
    json.check(table.serials[0] == Schema::kReservedRow &&
                   std::ranges::max(table.serials) < table.serials_used,
               "serials");
  }
  bool has_idle = !table.idle.empty();
  json.optional("idle", has_idle);
  json.array(table.idle, has_idle ? table.rows : 0);
}

/// They may be any of the numbers, and of the first so many `fields`.
void store_inputs(Stored json, const char* key, std::vector<CrossInput>& inputs,
                  const Schema::State& state, u64 fields) {
  json.each(key, inputs, [&](Stored entry, CrossInput& input) {
    if (entry.has("number", input.is_number)) {
      if (json.reads()) input.is_number = true;
      entry.index("number", input.index, state.numbers.size());
      entry.check(state.columns[state.numbers[input.index].column].type != CellType::vector, key);
    } else {
      entry.index("field", input.index, fields);
      entry.check(state.fields[input.index].pooling == Pooling::none, key);
    }
    if (entry.has("bins", input.bins != CrossInput::kBins))
      entry.index("bins", input.bins, CrossInput::kMostBins + 1);
    entry.check(input.bins > 0, "bins");
  });
  json.check(!inputs.empty(), key);
}

void store_cross(Stored json, SchemaField& field, const Schema::State& state) {
  store_inputs(json, "cross", field.cross, state, &field - state.fields.data());
  json.optional("exact_ranges", field.exact_ranges);
  json.check(field.exact_ranges.empty() || field.exact_ranges.size() == field.cross.size(),
             "exact_ranges");
  u64 rows = 1;
  for (const u64 range : field.exact_ranges) {
    rows *= range;
    json.check(range < kMaxTableRows && rows + 1 < state.tables[field.table].rows, "exact_ranges");
  }
}

void store_field(Stored json, SchemaField& field, const Schema::State& state) {
  json.index("table", field.table, state.tables.size());
  if (json.has("skew", field.usage.has_value())) {
    IdUsage& usage = field.usage ? *field.usage : field.usage.emplace();
    json.value("skew", usage.skew);
    if (json.has("ids_in_row", field.pooling != Pooling::none))
      json.value("ids_in_row", usage.ids_in_row);
    json.check(usage.skew >= 0 && usage.skew <= kMostSkew && usage.ids_in_row >= 0 &&
                   usage.ids_in_row <= 0x1p32,
               "skew");
  }
  const TableKind kind = state.tables[field.table].kind;
  if (kind == TableKind::cross) return store_cross(json, field, state);
  json.index("column", field.column, state.columns.size());
  json.name("pooling", field.pooling, kPoolingNames);
  json.name("part", field.part, kValuePartNames);
  const CellType type = state.columns[field.column].type;
  json.check(
      (field.pooling != Pooling::none) == (type == CellType::list || kind == TableKind::terms),
      "pooling");
  json.check(type != CellType::vector && (kind != TableKind::terms || type == CellType::id),
             "table");
  json.check(field.part == ValuePart::whole || type == CellType::date, "part");
  json.check((kind == TableKind::values) == (type == CellType::number || type == CellType::date),
             "table");
  json.check(kind != TableKind::hashed ||
                 std::ranges::count(state.numbers, field.column, &SchemaNumber::column) == 0,
             "number");
}

void store_number(Stored json, SchemaNumber& number, Schema::State& state) {
  json.index("column", number.column, state.columns.size());
  json.rising("knots", number.knots);
  SchemaColumn& column = state.columns[number.column];
  json.check(column.type != CellType::list, "number");
  if (column.type == CellType::vector) json.index("component", number.component, column.dimensions);
  // Before version 3, a date's range is only its first and last knot.
  if (json.reads() && column.type == CellType::date && column.range.empty() &&
      !number.knots.empty())
    column.range = {number.knots.front(), number.knots.back()};
}

/// A vector's are all there, side by side and in order.
void check_components(Stored json, const Schema::State& state) {
  for (u64 index = 0; index < state.numbers.size();) {
    const u32 column = state.numbers[index].column;
    const u32 count = std::max(state.columns[column].dimensions, 1U);
    for (u32 component = 0; component < count; ++component, ++index) {
      json.check(index < state.numbers.size() && state.numbers[index].column == column &&
                     state.numbers[index].component == component,
                 "component");
    }
  }
}

void store_encoding(Stored json, TargetEncoding& encoding, const Schema::State& state) {
  json.value("name", encoding.name);
  store_inputs(json, "inputs", encoding.inputs, state, state.fields.size());
  json.each("values", encoding.knots,
            [](Stored entry, std::vector<float>& knots) { entry.rising("knots", knots); });
  json.value("count_of_unknown", encoding.count_of_unknown);
  Tallies& tallies = *encoding.tallies;
  u64 keys = tallies.keys.size();
  bool has_idle = !tallies.idle.empty();
  json.index("keys", keys, kMaxTableRows);
  json.optional("idle", has_idle);
  json.array(tallies.keys, keys);
  json.array(tallies.sums, keys * state.encoding_width());
  json.array(tallies.idle, has_idle ? keys : 0);
  json.check(
      encoding.knots.size() == state.encoding_width() &&
          std::ranges::adjacent_find(tallies.keys, std::greater_equal()) == tallies.keys.end(),
      "statistic");
  if (json.reads()) tallies.index_keys();
}

void store_encodings(Stored json, Schema::State& state) {
  json.value("classes", state.encoding_classes);
  json.value("priors", state.encoding_priors);
  json.check(state.encoding_width() <= Schema::State::kMostEncodingWidth &&
                 state.encoding_priors.size() == std::max<u64>(state.encoding_classes.size(), 1),
             "priors");
  json.each("of", state.encodings, [&](Stored entry, TargetEncoding& encoding) {
    store_encoding(entry, encoding, state);
  });
}

void store_version(Stored json, Schema::State& state) {
  json.index("version", state.version, ~u64{0});
  if (state.version < 1 || state.version > Schema::State::kVersion) {
    fail(ErrorCode::bad_input,
         "the schema has format version {}, but this Weft reads versions up to {}", state.version,
         Schema::State::kVersion);
  }
  auto rules = static_cast<u64>(state.rules);
  if (state.version > 3) {
    json.index("rules", rules, state.version + 1);
    json.check(rules != 0 && rules != 3, "rules");
  } else {
    bool has_first_rules = json.reads() ? state.version == 1 : rules == 1;
    json.optional("first_rules", has_first_rules, state.version == 1);
    rules = has_first_rules ? 1 : 2;
  }
  if (json.reads()) state.rules = static_cast<ReadingRules>(rules);
}

void store_state(Stored json, Schema::State& state) {
  store_version(json, state);
  if (state.version > 1) store_reading(json.object("reading"), state);
  json.value("source_columns", state.source_columns);
  json.value("missing", state.missing);
  // A plain target's keys are at the top, where the first releases look for them. Others are not,
  // so that no such release can take them for plain.
  if (json.has("targets", !is_plain(state.targets))) {
    json.each("targets", state.targets, store_target);
  } else {
    store_target(json, json.reads() ? state.targets.emplace_back() : state.targets[0]);
  }
  json.check(!state.targets.empty() && state.targets.size() <= kMaxColumns, "targets");
  json.value("weight", state.weight);
  json.value("weight_scale", state.weight_scale);
  json.check(state.weight_scale > 0, "scale");
  json.each("columns", state.columns, store_column);
  json.each("tables", state.tables, store_table);
  json.each("numbers", state.numbers,
            [&](Stored entry, SchemaNumber& number) { store_number(entry, number, state); });
  check_components(json, state);
  std::vector<u32> id_fields(state.columns.size());
  json.each("fields", state.fields, [&](Stored entry, SchemaField& field) {
    store_field(entry, field, state);
    json.check(state.tables[field.table].kind > TableKind::hashed || id_fields[field.column]++ == 0,
               "field");
  });
  // A hashed column keeps no text to split.
  std::vector<u32> uses_of_text(state.columns.size());
  for (const SchemaField& field : state.fields) {
    const bool uses_text =
        state.has_terms(field) || state.tables[field.table].kind == TableKind::hashed;
    json.check(!uses_text || uses_of_text[field.column]++ == 0, "field");
  }
  json.check(!state.fields.empty() || !state.numbers.empty(), "columns");
  json.each("tables", state.tables, store_growth);
  if (json.has("statistics", !state.encodings.empty()))
    store_encodings(json.object("statistics"), state);
}

nlohmann::json written_state(const Schema::State& state, std::string* bytes) {
  nlohmann::json json;
  store_state(StoredObject(json, bytes), const_cast<Schema::State&>(state));
  return json;
}

}  // namespace

std::string Schema::to_json() const {
  return written_state(*state_, nullptr)
      .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string Schema::vocabulary_bytes() const {
  std::string bytes;
  written_state(*state_, &bytes);
  return bytes;
}

Schema Schema::from_stored(std::string_view text, std::string_view vocabulary_bytes) {
  try {
    nlohmann::json parsed = nlohmann::json::parse(text);
    const StoredObject json(parsed, vocabulary_bytes);
    State state;
    store_state(json, state);
    json.check(vocabulary_bytes.empty(), "vocabulary size");
    return make_schema(std::move(state));
  } catch (const nlohmann::json::exception& error) {
    fail(ErrorCode::bad_input, "the stored schema is damaged: {}", error.what());
  }
}

}  // namespace weft
