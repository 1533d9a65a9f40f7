#include <algorithm>

#include "weft/data/encode/id_usage.h"
#include "weft/data/limits.h"
#include "weft/data/schema_json.h"

namespace weft {
namespace {

constexpr const char* kTypeNames[] = {"id", "list", "number", "precise", "date"};
constexpr const char* kTableKindNames[] = {"ids", "hashed", "values", "cross"};
constexpr const char* kPoolingNames[] = {"none", "sum", "mean"};

/// Each id is stored as a little-endian 32-bit length and its bytes.
void take_vocabulary(SchemaTable& table, std::string_view& bytes) {
  check_stored(table.rows - 1 <= bytes.size() / sizeof(u32), "vocabulary size");
  table.ids.reserve(table.rows - 1);
  for (u64 code = 0; code + 1 < table.rows; ++code) {
    u32 size = 0;
    check_stored(bytes.copy(reinterpret_cast<char*>(&size), sizeof size) == sizeof size &&
                     size <= bytes.size() - sizeof size,
                 "vocabulary size");
    check_stored(table.ids.add(bytes.substr(sizeof size, size)) == code, "vocabulary");
    bytes.remove_prefix(sizeof size + size);
  }
}

SchemaTable stored_table(const SchemaJson& json, std::string_view& vocabulary) {
  using Kind = SchemaTable::Kind;
  SchemaTable table{json.at("name").get<std::string>(),
                    stored_enum<Kind>(json, "kind", kTableKindNames),
                    stored_index(json, "rows", kMaxTableRows + 1)};
  check_stored(table.rows >= (table.kind == Kind::ids ? 1 : 2), "rows");
  if (table.kind == Kind::ids) take_vocabulary(table, vocabulary);
  if (table.kind == Kind::values) {
    table.values = stored_rising(json, "values");
    table.has_missing = json.at("has_missing").get<bool>();
    check_stored(table.rows == SchemaTable::kFirstValueRow + table.values.size(), "rows");
  }
  return table;
}

SchemaField stored_field(const SchemaJson& json, const Schema::State& state) {
  using Kind = SchemaTable::Kind;
  SchemaField field{static_cast<u32>(stored_index(json, "table", state.tables.size()))};
  if (json.contains("skew")) {
    const IdUsage usage{json.at("skew").get<double>(), json.value("ids_in_row", 1.0)};
    check_stored(usage.skew >= 0 && usage.skew <= kMostSkew && usage.ids_in_row >= 0 &&
                     usage.ids_in_row <= 0x1p32,
                 "skew");
    field.usage = usage;
  }
  const Kind kind = state.tables[field.table].kind;
  if (kind == Kind::cross) {
    field.cross = stored_inputs(json, "cross", state);
    return field;
  }
  field.column = stored_index(json, "column", state.columns.size());
  field.pooling = stored_enum<Pooling>(json, "pooling", kPoolingNames);
  field.part = stored_enum<ValuePart>(json, "part", kValuePartNames);
  const CellType type = state.columns[field.column].type;
  check_stored((field.pooling != Pooling::none) == (type == CellType::list), "pooling");
  check_stored(field.part == ValuePart::whole || type == CellType::date, "part");
  check_stored((kind == Kind::values) == (type == CellType::number || type == CellType::date),
               "table");
  return field;
}

Target stored_target(const SchemaJson& json) {
  Target target{json.at("target").get<std::string>(), stored_enum<Task>(json, "task", kTaskNames)};
  json.at("classes").get_to(target.classes);
  const u64 classes = target.classes.size();
  const bool is_list = target.task == Task::multilabel;
  if (target.task == Task::multiclass) {
    check_stored(classes >= 2 && classes <= kMaxClasses, "classes");
  } else {
    check_stored(is_list ? classes >= 1 && classes <= kMaxLabels
                         : classes == (target.task == Task::binary ? 2 : 0),
                 "classes");
  }
  json.at("target_mean").get_to(target.offset);
  json.at("target_scale").get_to(target.scale);
  check_stored(target.scale > 0, "scale");
  target.never_negative = json.value("never_negative", false);
  if (json.contains("loss")) {
    try {
      target.loss = Loss::parse(json.at("loss").get<std::string>());
    } catch (const Error&) {
      check_stored(false, "loss");
    }
    check_stored(classes == 0 &&
                     (target.loss.kind != Loss::Kind::huber || target.loss.parameters.size() == 1),
                 "loss");
  }
  if (json.contains("class_weights")) {
    json.at("class_weights").get_to(target.class_weights);
    check_stored(target.class_weights.size() == classes * (is_list ? 2 : 1) &&
                     std::ranges::all_of(target.class_weights, [](double x) { return x > 0; }),
                 "class weights");
  }
  target.separator = json.value("label_separator", "");
  check_stored(target.separator.empty() != is_list, "separator");
  target.labels = json.value("labels", "");
  return target;
}

/// A plain target's keys are at the top, where the first releases look for them. Others are not, so
/// that no such release can take them for plain.
void read_stored_targets(const SchemaJson& json, Schema::State& state) {
  if (json.contains("targets")) {
    for (const SchemaJson& entry : stored_array(json, "targets"))
      state.targets.push_back(stored_target(entry));
  } else {
    state.targets = {stored_target(json)};
  }
  check_stored(!state.targets.empty() && state.targets.size() <= kMaxColumns, "targets");
  json.at("weight").get_to(state.weight);
  json.at("weight_scale").get_to(state.weight_scale);
  check_stored(state.weight_scale > 0, "scale");
}

SchemaJson target_json(const Target& target) {
  SchemaJson json{{"target", target.name},
                  {"task", stored_name(target.task, kTaskNames)},
                  {"classes", target.classes},
                  {"target_mean", target.offset},
                  {"target_scale", target.scale}};
  if (target.never_negative) json["never_negative"] = true;
  if (target.loss.kind != Loss::Kind::standard) json["loss"] = target.loss.text();
  if (!target.class_weights.empty()) json["class_weights"] = target.class_weights;
  if (!target.separator.empty()) json["label_separator"] = target.separator;
  if (!target.labels.empty()) json["labels"] = target.labels;
  return json;
}

template <class SomeState, class Visit>
void visit_reading(SomeState& state, const Visit& visit) {
  visit("sparse", state.layout.is_sparse);
  visit("separator", state.layout.separator);
  visit("encoding", state.layout.encoding);
  visit("header", state.layout.has_header);
  visit("skipped_lines", state.layout.skipped_lines);
  visit("first_line_hash", state.layout.first_line_hash);
  visit("decimal_commas", state.decimal_commas);
}

void read_stored_reading(const SchemaJson& json, Schema::State& state) {
  visit_reading(state, [&](const char* key, auto& value) { json.at(key).get_to(value); });
  const Layout& layout = state.layout;
  check_stored(layout.separator.find_first_of("\"\r\n") == std::string::npos &&
                   (layout.separator.size() < 2 || trimmed(layout.separator) == layout.separator),
               "separator");
}

Schema::State stored_state(const SchemaJson& json, std::string_view vocabulary) {
  Schema::State state{stored_index(json, "version", ~u64{0})};
  if (state.version < 1 || state.version > Schema::State::kVersion) {
    fail(ErrorCode::bad_input,
         "the schema has format version {}, but this Weft reads versions up to {}", state.version,
         Schema::State::kVersion);
  }
  state.rules =
      json.value("first_rules", state.version == 1) ? ReadingRules::schema1 : ReadingRules::schema2;
  if (state.version > 3) {
    const u64 rules = stored_index(json, "rules", state.version + 1);
    check_stored(rules != 0 && rules != 3, "rules");
    state.rules = static_cast<ReadingRules>(rules);
  }
  if (state.version > 1) read_stored_reading(json.at("reading"), state);
  json.at("source_columns").get_to(state.source_columns);
  json.at("missing").get_to(state.missing);
  read_stored_targets(json, state);
  for (const SchemaJson& entry : stored_array(json, "columns")) {
    SchemaColumn column{entry.at("name").get<std::string>(),
                        stored_enum<CellType>(entry, "type", kTypeNames),
                        entry.value("separator", "")};
    if (entry.contains("month_first")) column.month_first = entry.at("month_first").get<bool>();
    column.strays = entry.value("strays", u64{0});
    column.first_day = entry.value("first_day", 0.0);
    if (const std::string zone = entry.value("zone", ""); !zone.empty()) {
      column.zone = TimeZone::named(zone);
      if (!column.zone)
        fail(ErrorCode::unavailable,
             "the model's time zone {} is not among the system's (Debian: tzdata)", shown(zone));
    }
    check_stored(column.type != CellType::precise, "type");
    check_stored(column.separator.empty() == (column.type != CellType::list), "separator");
    state.columns.push_back(std::move(column));
  }
  for (const SchemaJson& entry : stored_array(json, "tables")) {
    state.tables.push_back(stored_table(entry, vocabulary));
  }
  for (const SchemaJson& entry : stored_array(json, "numbers")) {
    const u32 column = stored_index(entry, "column", state.columns.size());
    const CellType type = state.columns[column].type;
    check_stored(type != CellType::list, "number");
    state.numbers.push_back({column, stored_rising(entry, "knots")});
  }
  std::vector<u32> id_fields(state.columns.size());
  for (const SchemaJson& entry : stored_array(json, "fields")) {
    const SchemaField& field = state.fields.emplace_back(stored_field(entry, state));
    const bool has_ids = state.tables[field.table].kind <= SchemaTable::Kind::hashed;
    check_stored(!has_ids || id_fields[field.column]++ == 0, "field");
    const bool is_hashed = state.tables[field.table].kind == SchemaTable::Kind::hashed;
    check_stored(
        !is_hashed || std::ranges::count(state.numbers, field.column, &SchemaNumber::column) == 0,
        "number");
  }
  check_stored(!state.fields.empty() || !state.numbers.empty(), "columns");
  read_derived(json, vocabulary, state);
  check_stored(vocabulary.empty(), "vocabulary size");
  return state;
}

SchemaJson field_json(const SchemaField& field) {
  SchemaJson json;
  json["table"] = field.table;
  if (field.usage) json["skew"] = field.usage->skew;
  if (field.usage && field.pooling != Pooling::none) json["ids_in_row"] = field.usage->ids_in_row;
  if (!field.cross.empty()) json["cross"] = inputs_json(field.cross);
  if (field.cross.empty()) {
    json["column"] = field.column;
    json["pooling"] = stored_name(field.pooling, kPoolingNames);
    json["part"] = stored_name(field.part, kValuePartNames);
  }
  return json;
}

}  // namespace

std::string Schema::to_json() const {
  const State& state = *state_;
  SchemaJson json;
  json["version"] = state.version;
  if (state.version > 3) json["rules"] = state.rules;
  if (state.version > 1)
    visit_reading(state, [&](const char* key, const auto& value) { json["reading"][key] = value; });
  json["source_columns"] = state.source_columns;
  json["missing"] = state.missing;
  if (is_plain(state.targets)) {
    json.update(target_json(state.targets[0]));
  } else {
    for (const Target& target : state.targets) json["targets"].push_back(target_json(target));
  }
  json["weight"] = state.weight;
  json["weight_scale"] = state.weight_scale;
  for (const char* key : {"columns", "tables", "fields", "numbers"})
    json[key] = SchemaJson::array();
  for (const SchemaColumn& column : state.columns) {
    SchemaJson& entry = json["columns"].emplace_back();
    entry["name"] = column.name;
    entry["type"] = stored_name(column.type, kTypeNames);
    if (!column.separator.empty()) entry["separator"] = column.separator;
    if (column.month_first) entry["month_first"] = *column.month_first;
    if (column.strays > 0) entry["strays"] = column.strays;
    if (column.first_day != 0) entry["first_day"] = column.first_day;
    if (column.zone) entry["zone"] = column.zone->name();
  }
  for (const SchemaTable& table : state.tables) {
    SchemaJson& entry = json["tables"].emplace_back();
    entry["name"] = table.name;
    entry["kind"] = stored_name(table.kind, kTableKindNames);
    entry["rows"] = table.rows;
    if (table.kind != SchemaTable::Kind::values) continue;
    entry["values"] = table.values;
    entry["has_missing"] = table.has_missing;
  }
  for (const SchemaField& field : state.fields) json["fields"].push_back(field_json(field));
  for (const SchemaNumber& number : state.numbers) {
    SchemaJson& entry = json["numbers"].emplace_back();
    entry["column"] = number.column;
    entry["knots"] = number.knots;
  }
  if (state.version > 2) write_derived(state, json);
  return json.dump(-1, ' ', false, SchemaJson::error_handler_t::replace);
}

std::string Schema::vocabulary_bytes() const {
  std::string bytes;
  for (const SchemaTable& table : state_->tables) {
    for (u32 code = 0; code < table.ids.size(); ++code) {
      const u32 size = table.ids.text(code).size();
      bytes.append(reinterpret_cast<const char*>(&size), sizeof size).append(table.ids.text(code));
    }
  }
  append_derived_bytes(*state_, bytes);
  return bytes;
}

Schema Schema::from_stored(std::string_view json, std::string_view vocabulary_bytes) {
  try {
    return make_schema(stored_state(SchemaJson::parse(json), vocabulary_bytes));
  } catch (const SchemaJson::exception& error) {
    fail(ErrorCode::bad_input, "the stored schema is damaged: {}", error.what());
  }
}

}  // namespace weft
