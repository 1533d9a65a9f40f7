#include "weft/data/encode/tallies.h"
#include "weft/data/limits.h"
#include "weft/data/schema_json.h"

namespace weft {
namespace {

template <class T>
std::vector<T> take_array(std::string_view& bytes, u64 count) {
  check_stored(count <= bytes.size() / sizeof(T), "vocabulary size");
  std::vector<T> values(count);
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(values.data()), count * sizeof(T)));
  return values;
}

template <class T>
void append_array(std::string& bytes, const std::vector<T>& values) {
  if (!values.empty())
    bytes.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
}

void read_date_range(const SchemaJson& json, SchemaColumn& column) {
  if (!json.contains("range")) return;
  column.range = stored_rising(json, "range");
  check_stored(column.type == CellType::date && !column.range.empty(), "range");
  for (const std::string& name : json.at("in_range_only").get<std::vector<std::string>>()) {
    const auto part = std::ranges::find(kDatePartNames, name);
    check_stored(part != kDatePartNames.end(), "in_range_only");
    column.in_range_only.push_back(static_cast<ValuePart>(part - kDatePartNames.begin()));
  }
}

void read_growth(const SchemaJson& json, std::string_view& bytes, SchemaTable& table) {
  if (json.contains("serials")) {
    table.serials_used = stored_index(json, "serials", kMaxTableRows + 1);
    table.serials = take_array<u32>(bytes, table.rows);
    check_stored(table.serials[0] == Schema::kReservedRow &&
                     std::ranges::max(table.serials) < table.serials_used,
                 "serials");
  }
  if (json.value("idle", false)) table.idle = take_array<std::uint8_t>(bytes, table.rows);
}

void read_exact_ranges(const SchemaJson& json, u64 table_rows, SchemaField& field) {
  if (!json.contains("exact_ranges")) return;
  json.at("exact_ranges").get_to(field.exact_ranges);
  check_stored(!field.cross.empty() && field.exact_ranges.size() == field.cross.size(),
               "exact_ranges");
  u64 rows = 1;
  for (const u64 range : field.exact_ranges) {
    check_stored(range < kMaxTableRows && rows * range + 1 < table_rows, "exact_ranges");
    rows *= range;
  }
}

TargetEncoding stored_encoding(const SchemaJson& json, std::string_view& bytes,
                               const Schema::State& state) {
  const u64 width = state.encoding_width();
  TargetEncoding encoding{json.at("name").get<std::string>(), stored_inputs(json, "inputs", state)};
  for (const SchemaJson& value : stored_array(json, "values"))
    encoding.knots.push_back(stored_rising(value, "knots"));
  check_stored(encoding.knots.size() == width, "statistic");
  json.at("count_of_unknown").get_to(encoding.count_of_unknown);
  std::vector<u32> keys = take_array<u32>(bytes, stored_index(json, "keys", kMaxTableRows));
  std::vector<float> sums = take_array<float>(bytes, keys.size() * width);
  auto idle = take_array<std::uint8_t>(bytes, json.value("idle", false) ? keys.size() : 0);
  check_stored(std::adjacent_find(keys.begin(), keys.end(), std::greater_equal()) == keys.end(),
               "statistic");
  encoding.tallies =
      std::make_shared<Tallies>(width, std::move(keys), std::move(sums), std::move(idle));
  return encoding;
}

void read_encodings(const SchemaJson& json, std::string_view& bytes, Schema::State& state) {
  json.at("classes").get_to(state.encoding_classes);
  json.at("priors").get_to(state.encoding_priors);
  check_stored(state.encoding_width() <= Schema::State::kMostEncodingWidth &&
                   state.encoding_priors.size() == std::max<u64>(state.encoding_classes.size(), 1),
               "priors");
  for (const SchemaJson& entry : stored_array(json, "of"))
    state.encodings.push_back(stored_encoding(entry, bytes, state));
}

}  // namespace

std::vector<CrossInput> stored_inputs(const SchemaJson& json, const char* key,
                                      const Schema::State& state) {
  std::vector<CrossInput> inputs;
  for (const SchemaJson& input : stored_array(json, key)) {
    const bool is_number = input.contains("number");
    const u32 index = is_number ? stored_index(input, "number", state.numbers.size())
                                : stored_index(input, "field", state.fields.size());
    check_stored(is_number || state.fields[index].pooling == Pooling::none, key);
    inputs.push_back({is_number, index});
    if (!input.contains("bins")) continue;
    inputs.back().bins = stored_index(input, "bins", CrossInput::kMostBins + 1);
    check_stored(inputs.back().bins > 0, "bins");
  }
  check_stored(!inputs.empty(), key);
  return inputs;
}

SchemaJson inputs_json(const std::vector<CrossInput>& inputs) {
  SchemaJson json;
  for (const CrossInput input : inputs) {
    json.emplace_back()[input.is_number ? "number" : "field"] = input.index;
    if (input.bins != CrossInput::kBins) json.back()["bins"] = input.bins;
  }
  return json;
}

void read_derived(const SchemaJson& json, std::string_view& bytes, Schema::State& state) {
  // Earlier versions have a date's range only as its first and last knot.
  for (const SchemaNumber& number : state.numbers) {
    SchemaColumn& column = state.columns[number.column];
    if (column.type == CellType::date && !number.knots.empty())
      column.range = {number.knots.front(), number.knots.back()};
  }
  if (state.version < 3) return;
  for (size_t i = 0; i < state.columns.size(); ++i)
    read_date_range(json.at("columns")[i], state.columns[i]);
  for (size_t i = 0; i < state.tables.size(); ++i)
    read_growth(json.at("tables")[i], bytes, state.tables[i]);
  for (size_t i = 0; i < state.fields.size(); ++i) {
    SchemaField& field = state.fields[i];
    read_exact_ranges(json.at("fields")[i], state.tables[field.table].rows, field);
  }
  if (json.contains("statistics")) read_encodings(json.at("statistics"), bytes, state);
}

void write_derived(const Schema::State& state, SchemaJson& json) {
  if (state.version == 3 && state.rules == ReadingRules::schema1) json["first_rules"] = true;
  for (size_t i = 0; i < state.columns.size(); ++i) {
    const SchemaColumn& column = state.columns[i];
    if (column.range.empty()) continue;
    SchemaJson& entry = json["columns"][i];
    entry["range"].push_back(column.range.front());
    if (column.range.back() > column.range.front()) entry["range"].push_back(column.range.back());
    entry["in_range_only"] = SchemaJson::array();
    for (const ValuePart part : column.in_range_only)
      entry["in_range_only"].push_back(kDatePartNames[static_cast<size_t>(part)]);
  }
  for (size_t i = 0; i < state.tables.size(); ++i) {
    const SchemaTable& table = state.tables[i];
    if (!table.serials.empty()) json["tables"][i]["serials"] = table.serials_used;
    if (!table.idle.empty()) json["tables"][i]["idle"] = true;
  }
  for (size_t i = 0; i < state.fields.size(); ++i) {
    const std::vector<u64>& ranges = state.fields[i].exact_ranges;
    if (!ranges.empty()) json["fields"][i]["exact_ranges"] = ranges;
  }
  if (state.encodings.empty()) return;
  SchemaJson& all = json["statistics"];
  all["classes"] = state.encoding_classes;
  all["priors"] = state.encoding_priors;
  for (const TargetEncoding& encoding : state.encodings) {
    SchemaJson& entry = all["of"].emplace_back();
    entry["name"] = encoding.name;
    entry["inputs"] = inputs_json(encoding.inputs);
    entry["keys"] = encoding.tallies->keys().size();
    if (!encoding.tallies->idle().empty()) entry["idle"] = true;
    for (const std::vector<float>& knots : encoding.knots)
      entry["values"].emplace_back()["knots"] = knots;
    entry["count_of_unknown"] = encoding.count_of_unknown;
  }
}

void append_derived_bytes(const Schema::State& state, std::string& bytes) {
  for (const SchemaTable& table : state.tables) {
    append_array(bytes, table.serials);
    append_array(bytes, table.idle);
  }
  for (const TargetEncoding& encoding : state.encodings) {
    append_array(bytes, encoding.tallies->keys());
    append_array(bytes, encoding.tallies->sums());
    append_array(bytes, encoding.tallies->idle());
  }
}

}  // namespace weft
