#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "weft/data/encode/crosses.h"
#include "weft/data/limits.h"
#include "weft/data/schema_state.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

std::string describe_values(const Target& target) {
  const std::vector<std::string>& classes = target.classes;
  if (target.loss.kind != Loss::Kind::standard)
    return "loss " + target.loss.text() + (target.log_unit > 0 ? ", on a log scale" : "");
  if (target.task == Task::regression)
    return fmt::format("mean {:.6g}, standard deviation {:.6g}", target.offset, target.scale);
  if (target.task == Task::binary)
    return fmt::format("positive class {}, negative class {}", shown(classes[1]),
                       shown(classes[0]));
  const auto first = std::span(classes).first(std::min<size_t>(classes.size(), 10));
  return fmt::format("{} {}: {}{}", classes.size(),
                     target.task == Task::multilabel ? "labels" : "classes", listed(first),
                     first.size() < classes.size() ? ", ..." : "");
}

std::string describe_target(const Target& target) {
  return fmt::format("{}: target, {}, {}{}", target.name,
                     kTaskNames[static_cast<size_t>(target.task)], describe_values(target),
                     target.class_weights.empty() ? "" : ", with class weights");
}

std::string describe_field(const Schema::State& state, const SchemaField& field) {
  const SchemaTable& table = state.tables[field.table];
  if (field.part != ValuePart::whole) return kValuePartNames[static_cast<size_t>(field.part)];
  if (state.tells_range(field)) return "whether it is in the training range";
  if (table.kind == SchemaTable::Kind::values) {
    if (table.values.empty() && table.has_missing) return "some missing";
    return "with embeddings for " + counted(table.values.size(), "common value") +
           (table.has_missing ? ", some missing" : "");
  }
  if (state.has_terms(field)) {
    return (table.name == state.columns[field.column].name ? "" : "and text, ") +
           counted(table.rows - 1, "term");
  }
  std::string text =
      counted(table.rows - 1, table.kind == SchemaTable::Kind::ids ? "id" : "bucket");
  const SchemaColumn& column = state.columns[field.column];
  if (field.pooling != Pooling::none) {
    text += fmt::format(", split at {}, {} pooling", shown(column.separator),
                        kPoolingNames[static_cast<size_t>(field.pooling)]);
  }
  return table.name == column.name ? text : text + ", shared table " + table.name;
}

}  // namespace

u32 Schema::State::row_of_id(const SchemaTable& table, std::string_view id) const {
  if (table.kind == SchemaTable::Kind::hashed) return 1 + hash_of_id(id, rules) % (table.rows - 1);
  u32 code = table.ids.find(id);
  if (code != Dictionary::kAbsent) return 1 + code;
  const std::optional<std::string> plain = plain_id(id, rules);
  if (plain && (code = table.ids.find(*plain)) != Dictionary::kAbsent) return 1 + code;
  const std::optional<u32> other = table.plain_ids.find(plain ? *plain : id);
  return other ? 1 + *other : kReservedRow;
}

std::optional<bool> Schema::State::decimal_comma(const std::string& column) const {
  const auto found = decimal_commas.find(column);
  return found == decimal_commas.end() ? std::nullopt : std::optional(found->second);
}

u64 Schema::State::range_of(CrossInput input) const {
  if (input.is_number) return input.bins;
  const SchemaTable& table = tables[fields[input.index].table];
  return std::max(table.rows, table.serials_used) - 1;
}

u64 Schema::State::combinations(const std::vector<CrossInput>& cross) const {
  u64 product = 1;
  for (const CrossInput input : cross) product = std::min(product * range_of(input), kMaxTableRows);
  return product;
}

Schema make_schema(Schema::State state) {
  state.shape = {{}, static_cast<u32>(state.number_count())};
  state.shape.targets = 0;
  for (const Target& target : state.targets) state.shape.targets += target.width();
  for (SchemaTable& table : state.tables) {
    state.shape.ids.table_rows.push_back(table.rows);
    for (u32 code = 0; table.kind == SchemaTable::Kind::ids && code < table.ids.size(); ++code) {
      if (const auto plain = plain_id(table.ids.text(code), state.rules))
        table.plain_ids.add(*plain, code);
    }
  }
  for (const SchemaField& field : state.fields) {
    state.shape.ids.fields.push_back({field.table, field.pooling});
  }
  return Schema(std::make_shared<Schema::State>(std::move(state)));
}

const InputShape& Schema::shape() const { return state_->shape; }
const std::vector<Target>& Schema::targets() const { return state_->targets; }
Task Schema::task() const { return targets().at(0).task; }
const std::string& Schema::target() const { return targets().at(0).name; }
const std::vector<std::string>& Schema::classes() const { return targets().at(0).classes; }
double Schema::target_mean() const { return targets().at(0).offset; }
double Schema::target_scale() const { return targets().at(0).scale; }
std::string Schema::table_name(u32 table) const { return state_->tables.at(table).name; }

std::vector<std::string> Schema::features() const {
  std::set<std::string> answers{state_->weight};
  for (const Target& target : targets()) answers.insert(target.name);
  std::vector<std::string> names = state_->source_columns;
  std::erase_if(names, [&](const std::string& name) { return answers.contains(name); });
  return names;
}

std::vector<std::string> Schema::needed_columns() const {
  std::vector<std::string> names;
  names.reserve(state_->columns.size());
  for (const SchemaColumn& column : state_->columns) names.push_back(column.name);
  return names;
}

std::vector<std::string> Schema::text_columns() const {
  std::vector<std::string> names;
  for (const SchemaField& field : state_->fields) {
    if (state_->has_terms(field)) names.push_back(state_->columns[field.column].name);
  }
  return names;
}

u32 Schema::table_of(std::string_view column) const {
  std::vector<std::string> names;
  std::vector<u32> tables;
  for (const SchemaField& field : state_->fields) {
    const bool is_column =
        field.cross.empty() && field.part == ValuePart::whole && !state_->has_terms(field);
    names.push_back(is_column ? state_->columns[field.column].name : table_name(field.table));
    tables.push_back(field.table);
  }
  if (const auto field = ColumnNames(names).find(column)) return tables[*field];
  for (u32 table = 0; table < state_->tables.size(); ++table) {
    if (state_->tables[table].name == column) return table;
  }
  fail(ErrorCode::invalid_argument, "the model has no embedding table for {}; it has {}",
       shown(column), names.empty() ? "none" : "them for: " + listed(names));
}

std::optional<std::string> Schema::id_of(u32 table, u64 row) const {
  const SchemaTable& entry = state_->tables.at(table);
  if (row == kReservedRow || row >= entry.rows) return std::nullopt;
  if (entry.has_vocabulary() && !entry.ids.text(row - 1).empty()) {
    return std::string(entry.ids.text(row - 1));
  }
  if (entry.kind == SchemaTable::Kind::values && row >= SchemaTable::kFirstValueRow) {
    return fmt::format("{}", entry.values[row - SchemaTable::kFirstValueRow]);
  }
  return std::nullopt;
}

std::optional<u64> Schema::row_of(u32 table, std::string_view id) const {
  const SchemaTable& entry = state_->tables.at(table);
  if (const u32 row = state_->row_of_id(entry, id); row != kReservedRow) return row;
  const auto found = std::find(entry.values.begin(), entry.values.end(),
                               static_cast<float>(read_number(id).usual));
  if (found == entry.values.end()) return std::nullopt;
  return SchemaTable::kFirstValueRow + (found - entry.values.begin());
}

std::vector<std::string> Schema::describe() const {
  static constexpr const char* kRoles[] = {"categorical",          "multi-valued", "numeric", "",
                                           "date, used as a time", "vector"};
  std::vector<std::string> lines;
  for (const Target& target : targets()) lines.push_back(describe_target(target));
  const size_t first = lines.size();
  for (const SchemaColumn& column : state_->columns) {
    lines.push_back(column.name + ": " + kRoles[static_cast<size_t>(column.type)]);
  }
  for (const SchemaField& field : state_->fields) {
    const std::string& name = state_->columns[field.column].name;
    if (state_->has_terms(field) && table_name(field.table) == name)
      lines[first + field.column] = name + ": text";
  }
  std::vector<std::vector<float>> knots(state_->columns.size());
  for (const SchemaNumber& number : state_->numbers) {
    const SchemaColumn& column = state_->columns[number.column];
    if (column.type == CellType::vector) {
      lines[first + number.column] =
          column.name + ": vector of " + counted(column.dimensions, "number");
      continue;
    }
    std::vector<float>& all = knots[number.column];
    all.insert(all.end(), number.knots.begin(), number.knots.end());
    if (column.type == CellType::date && all.empty())
      lines[first + number.column] = column.name + ": date";
    if (column.type == CellType::date || all.empty()) continue;
    lines[first + number.column] =
        fmt::format("{}: numeric, {:.7g} to {:.7g}{}", column.name, std::ranges::min(all),
                    std::ranges::max(all), column.type == CellType::id ? ", and categorical" : "");
  }
  for (const SchemaField& field : state_->fields) {
    const SchemaTable& table = state_->tables[field.table];
    if (field.cross.empty()) {
      lines[first + field.column] += ", " + describe_field(*state_, field);
    } else {
      lines.push_back(table.name + ": cross, " + counted(table.rows - 1, "bucket") +
                      binned_inputs(*state_, {&field, 1}));
    }
  }
  for (size_t line = first; const SchemaColumn& column : state_->columns)
    lines[line++] += column.zone ? ", in the zone " + column.zone->name() : "";
  for (const TargetEncoding& encoding : state_->encodings) {
    lines.push_back("target encoding of " + encoding.name + ": count and mean target, of " +
                    counted(encoding.tallies->keys.size(), "value"));
  }
  if (!state_->weight.empty()) lines.push_back(state_->weight + ": sample weight");
  return lines;
}

}  // namespace weft
