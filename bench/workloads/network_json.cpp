#include "weft/bench/workloads/network_json.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include "weft/bench/workloads/like.h"
#include "weft/data/encode/id_usage.h"
#include "weft/data/limits.h"
#include "weft/models/tuning/option_values.h"

namespace weft::bench {
namespace {

constexpr u64 kMostUnits = u64{1} << 20;
constexpr std::array kSideFeatures{"user_features", "item_features"};

std::vector<std::string> names_for(Pooling) { return {"none", "sum", "mean", "sqrtn"}; }
std::vector<std::string> names_for(OptimizerKind kind) { return names_of(kind); }

template <class Value>
concept NamedChoice = std::is_enum_v<Value>;

template <class Field, class Visit>
void visit_like_field(Field& field, const Visit& visit) {
  visit("table", field.table), visit("pooling", field.pooling);
  visit("skew", field.usage.skew), visit("ids_in_row", field.usage.ids_in_row);
}

template <class SomeWorkload, class SomeLikeness, class Visit>
void visit_network(SomeWorkload& workload, SomeLikeness& like, const Visit& visit) {
  auto& shape = workload.architecture;
  visit("model", shape.name), visit("embedding_sizes", shape.embedding_sizes);
  visit("hidden", shape.hidden), visit("bottom", shape.bottom);
  visit("cross_layers", shape.cross_layers), visit("number_pieces", shape.number_pieces);
  visit("dropout", shape.dropout), visit("frozen_tables", shape.frozen_tables);
  if (workload.ranks()) visit("negatives", workload.negatives);

  auto& learner = workload.settings.learner;
  auto& dense = learner.optimizer.dense;
  auto& tables = learner.optimizer.tables;
  visit("batch_size", learner.batch_size), visit("id_dropout", learner.id_dropout);
  visit("optimizer", dense.rule.kind), visit("lr", dense.learning_rate);
  visit("weight_decay", dense.rule.weight_decay), visit("l1", dense.rule.l1);
  visit("table_optimizer", tables.rule.kind), visit("table_lr", tables.learning_rate);
  visit("table_weight_decay", tables.rule.weight_decay), visit("table_l1", tables.rule.l1);
  visit("table_epsilon", tables.rule.epsilon), visit("clip", learner.optimizer.clip_norm);
  visit("average", workload.settings.average_epochs);

  visit("samples", workload.recipe.rows), visit("classes", like.classes);
  visit("outputs", shape.outputs);
  visit("weighted", like.weighted);
  visit("training_epochs", workload.training_epochs),
      visit("training_rows", workload.training_rows);
}

struct NetworkWriter {
  Json& object;

  void operator()(const char* name, const auto& value) const { object[name] = value; }
  void operator()(const char* name, const NamedChoice auto& value) const {
    object[name] = names_for(value)[static_cast<std::size_t>(value)];
  }
  /// With the fewest digits that read back as this float.
  void operator()(const char* name, float value) const {
    object[name] = Json::parse(fmt::format("{}", value));
  }
};

struct NetworkReader {
  const JsonReader& reader;

  void operator()(const char* name, auto& value) const { reader(name, value); }
  template <NamedChoice Choice>
  void operator()(const char* name, Choice& value) const {
    const auto names = names_for(value);
    std::string text = names[static_cast<std::size_t>(value)];
    reader(name, text);
    const auto found = std::ranges::find(names, text);
    reader.expect(found != names.end(), name, fmt::format("one of {}", fmt::join(names, ", ")));
    value = static_cast<Choice>(found - names.begin());
  }
};

void expect_known(const JsonReader& reader, const Json& known) {
  for (const auto& field : reader.object.items()) {
    if (!known.contains(field.key()))
      fail(ErrorCode::bad_input, "{}: has no field {}", reader.place, shown(field.key()));
  }
}

void expect_sizes(const JsonReader& reader, const Workload& workload, const Likeness& like) {
  const auto each = [&](const char* name, const auto& values, u64 least, u64 most) {
    for (const u64 value : values)
      reader.expect(value >= least && value <= most, name,
                    fmt::format("from {} to {}", least, most));
  };
  const auto one = [&](const char* name, u64 value, u64 least, u64 most) {
    each(name, std::array{value}, least, most);
  };

  const Architecture& shape = workload.architecture;
  const u64 tables = workload.recipe.table_rows.size();

  each("embedding_sizes", shape.embedding_sizes, 1, kMostUnits);
  each("hidden", shape.hidden, 1, kMostUnits);
  each("bottom", shape.bottom, 1, kMostUnits);
  one("negatives", workload.negatives, 1, kMostUnits);
  reader.expect(!workload.ranks() || (like.fields.size() == 1 && tables == 1 &&
                                      like.fields[0].pooling != Pooling::none &&
                                      like.fields[0].usage.ids_in_row >= 1),
                "fields", "one bag of at least one item, for two towers");
  one("cross_layers", shape.cross_layers, 1, 64);
  one("number_pieces", shape.number_pieces, 0, 1024);

  one("samples", workload.recipe.rows, 1, u64{1} << 40);
  one("batch_size", workload.settings.learner.batch_size, 1, u64{1} << 24);
  reader.expect(like.classes != 1 && like.classes <= kMaxClasses, "classes",
                fmt::format("from 2 to {}, or 0 for regression", kMaxClasses));
  reader.expect(
      shape.outputs == 1 ? like.classes <= 2 : shape.outputs > 1 && shape.outputs == like.classes,
      "outputs", "the number of classes, or 1 for a binary or regression task");
  reader.expect(shape.dropout < 1, "dropout", "below 1");
  reader.expect(
      shape.embedding_sizes.size() == 1 || (tables > 0 && shape.embedding_sizes.size() == tables),
      "embedding_sizes", "one size, or one for each table");
  for (const u32 table : shape.frozen_tables)
    reader.expect(table < tables, "frozen_tables", "places in table_rows");
}

void write_columns(Json& json, const DataRecipe& recipe) {
  json["numbers"] = recipe.numbers;
  json["table_rows"] = recipe.table_rows;
  Json& fields = json["fields"] = Json::array();
  const Likeness like = recipe.like.value_or(Likeness());
  for (const Likeness::Field& field : like.fields)
    visit_like_field(field, NetworkWriter{fields.emplace_back()});
}

Likeness& read_columns(const JsonReader& reader, DataRecipe& recipe) {
  reader("numbers", recipe.numbers);
  reader("table_rows", recipe.table_rows);
  reader.expect(recipe.numbers <= kMostUnits, "numbers", fmt::format("from 0 to {}", kMostUnits));
  for (const u64 rows : recipe.table_rows)
    reader.expect(rows >= 1 && rows <= kMaxTableRows, "table_rows",
                  fmt::format("from 1 to {}", kMaxTableRows));
  Likeness& like = recipe.like.emplace();
  for (const Json& object : reader.list("fields")) {
    const JsonReader inner{object,
                           fmt::format("{}: field {}", reader.place, like.fields.size() + 1)};
    Likeness::Field& field = like.fields.emplace_back();
    visit_like_field(field, NetworkReader{inner});
    Json known;
    visit_like_field(field, NetworkWriter{known});
    expect_known(inner, known);
    reader.expect(field.table < recipe.table_rows.size(), "table", "a place in table_rows");
    reader.expect(field.usage.skew <= kMostSkew, "skew", fmt::format("at most {}", kMostSkew));
    reader.expect(field.usage.ids_in_row <= 0x1p32, "ids_in_row", "at most 2^32");
  }
  return like;
}

}  // namespace

Json network_json(const Workload& workload) {
  const Likeness like = workload.recipe.like.value_or(Likeness());
  Json json;
  visit_network(workload, like, NetworkWriter{json});
  write_columns(json, workload.recipe);
  for (std::size_t tower = 0; tower < kSideFeatures.size(); ++tower) {
    const DataRecipe& side = workload.side_features[tower];
    if (side.like && workload.ranks()) write_columns(json[kSideFeatures[tower]], side);
  }
  return json;
}

Workload read_network(const JsonReader& reader) {
  Workload workload{.name = std::string(kLikeWorkload)};
  Likeness& like = read_columns(reader, workload.recipe);
  for (std::size_t tower = 0; tower < kSideFeatures.size(); ++tower) {
    const char* const name = kSideFeatures[tower];
    if (reader.object.contains(name))
      read_columns({reader.object[name], fmt::format("{}: {}", reader.place, name)},
                   workload.side_features[tower]);
  }
  visit_network(workload, like, NetworkReader{reader});
  expect_known(reader, network_json(workload));
  expect_sizes(reader, workload, like);
  const Task with_classes = workload.architecture.outputs > 1 ? Task::multiclass : Task::binary;
  workload.settings.learner.loss = loss_for(like.classes == 0 ? Task::regression : with_classes);
  return workload;
}

}  // namespace weft::bench
