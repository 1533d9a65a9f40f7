#include "weft/models/ranking/ranking_file.h"

#include <filesystem>

#include "weft/models/store/model_file.h"
#include "weft/models/store/stored_json.h"
#include "weft/models/tuning/option_rules.h"
#include "weft/models/tuning/option_values.h"
#include "weft/models/tuning/stored_config.h"
#include "weft/runtime/registry.h"
#include "weft/support/fail.h"

namespace weft {

// These names are the stored format.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RankingMetrics, recall, ndcg, coverage)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Layout, is_sparse, separator, encoding, has_header,
                                   skipped_lines, first_line_hash)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LogFormat, columns, layout, conventions, rules, marker_ids)

namespace {

constexpr const char* kNewUser = "new_user";

nlohmann::json stored_validation(const Metrics& metrics) {
  return metrics.others.empty() ? nlohmann::json() : nlohmann::json(metrics);
}

std::shared_ptr<const Catalogue> read_catalogue(const SafetensorsReader& reader,
                                                ReadingRules rules) {
  const auto catalogue = std::make_shared<Catalogue>();
  catalogue->users = IdList::from_bytes(reader.read_bytes("ids.user"), rules);
  catalogue->items = IdList::from_bytes(reader.read_bytes("ids.item"), rules);
  Histories& histories = catalogue->histories;
  reader.read_array("history.starts", histories.starts);
  reader.read_array("history.items", histories.items);
  reader.read_array("history.weights", histories.weights);
  const auto is_weight = [](float weight) { return weight >= 0 && std::isfinite(weight); };
  const auto is_item = [&](u32 item) { return item < catalogue->items.size(); };
  std::vector<u32>& retired = catalogue->retired;
  if (reader.has("retired")) reader.read_array("retired", retired);
  require(retired.size() < catalogue->items.size() && std::ranges::all_of(retired, is_item) &&
              std::ranges::adjacent_find(retired, std::greater_equal()) == retired.end(),
          "its retired items are not some of its items");
  require(histories.starts.size() == u64{catalogue->users.size()} + 1 && histories.starts[0] == 0 &&
              std::ranges::is_sorted(histories.starts) &&
              histories.starts.back() == histories.items.size() &&
              histories.weights.size() == histories.items.size() &&
              std::ranges::all_of(histories.items, is_item) &&
              std::ranges::all_of(histories.weights, is_weight),
          "its histories do not fit its users and items");
  for (float& weight : histories.weights) weight = std::max(weight, kLeastWeight);
  return catalogue;
}

std::optional<KeptTower> read_tower(const SafetensorsReader& reader, const RankingModel& model,
                                    u32 tower) {
  const std::string name(kTowerNames[tower]);
  if (!reader.has(name + ".embedding.id")) return std::nullopt;
  std::optional<KeptColumns> side;
  if (reader.has(name + ".cells"))
    side = {read_schema(reader, name + "."), reader.read_bytes(name + ".cells")};
  Network network = tower_network(tower, model.catalogue->ids(tower).size(),
                                  side ? &side->schema : nullptr, model.options);
  network.store_tables_as(model.vectors.items.type());
  const Weights weights = open_weights(reader, *model.host, network);
  return KeptTower{std::move(side), std::move(network), weights};
}

void read_trend(const SafetensorsReader& reader, const nlohmann::json& stored,
                RankingModel& model) {
  const auto read_for_items = [&](const char* name, std::vector<float>& values) {
    reader.read_array(name, values);
    require(values.size() == model.catalogue->items.size() &&
                std::ranges::all_of(values, [](float x) { return x >= 0 && std::isfinite(x); }),
            "its {} do not fit its items", name);
  };
  read_for_items("trend.counts", model.trend.counts);
  if (reader.has("trend.biases")) read_for_items("trend.biases", model.vectors.biases);
  stored.at("half_life").get_to(model.trend.half_life);
  stored.at("now").get_to(model.trend.now);
  require(model.trend.half_life > 0, "its half-life is not positive");
}

std::shared_ptr<const SequenceEncoder> read_encoder(const SafetensorsReader& reader,
                                                    const RankingModel& model) {
  const TrainOptions& options = model.options;
  check_options(options);
  require(options.ranking.window && options.ranking.blocks && options.dropout &&
              tower_width(options) == model.vectors.items.columns,
          "its config does not describe its sequence model");
  auto encoder = std::make_shared<SequenceEncoder>(options);
  encoder->weights = open_weights(reader, *model.host, encoder->network);
  return encoder;
}

LogFormat read_log_format(const SafetensorsReader& reader, const ReadOptions& read) {
  const std::string stored = reader.metadata("log");
  // Version 3 has only the flags that its log was read with.
  LogFormat format{.layout = {.separator = read.separator, .encoding = read.encoding},
                   .rules = ReadingRules::schema2};
  if (!stored.empty()) nlohmann::json::parse(stored).get_to(format);
  require(format.layout.separator.find_first_of("\"\r\n") == std::string::npos,
          "its separator is not valid");
  return format;
}

}  // namespace

bool is_ranking_file(const std::string& path) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return false;
  try {
    return holds_ranking(SafetensorsReader(path));
  } catch (const Error&) {
    return false;
  }
}

bool asks_for_ranking(const TrainOptions& options) {
  return options.columns.task ? options.columns.task == Task::ranking
                              : is_ranking_file(options.from);
}

SafetensorsWriter ranking_writer(const RankingModel& model) {
  const TowerVectors& vectors = model.vectors;
  const Catalogue& catalogue = *model.catalogue;
  SafetensorsWriter writer = writer_of(FileKind::model, model.options);
  nlohmann::json about = model.training;
  about.update({{"width", vectors.items.columns},
                {"table_precision", name_of(vectors.items.type())},
                {"item_length", vectors.item_length},
                {"recency", vectors.recency}});
  if (model.population > catalogue.users.size()) {
    about["population"] = model.population;
    writer.add_array("popularity", model.popularity);
  }
  if (!catalogue.retired.empty()) writer.add_array("retired", catalogue.retired);
  if (model.trend) {
    about["trend"] = {{"half_life", model.trend.half_life}, {"now", model.trend.now}};
    writer.add_array("trend.counts", model.trend.counts);
  }
  if (!vectors.biases.empty()) writer.add_array("trend.biases", vectors.biases);
  if (const auto& encoder = vectors.encoder)
    writer.add_matrices(*model.host, encoder->weights.matrices(encoder->network));
  writer.set_metadata("ranking", about.dump());
  writer.set_metadata("log", stored_text(model.format));
  writer.add_matrices(*model.host, {vectors.items, vectors.users});
  for (const u32 tower : {kUserTower, kItemTower}) {
    const std::optional<KeptTower>& kept = model.towers[tower];
    if (kept) writer.add_matrices(*model.host, kept->weights.matrices(kept->network));
    if (!kept || !kept->side) continue;
    const std::string name(kTowerNames[tower]);
    add_schema(writer, kept->side->schema, name + ".");
    writer.add_bytes(name + ".cells", kept->side->cells);
  }
  writer.add_floats(kNewUser, 1, vectors.new_user.size(), [&](SafetensorsWriter::Sink sink) {
    sink(vectors.new_user.data(), vectors.new_user.size() * sizeof(float));
  });
  writer.add_bytes("ids.user", catalogue.users.to_bytes());
  writer.add_bytes("ids.item", catalogue.items.to_bytes());
  writer.add_array("history.starts", catalogue.histories.starts);
  writer.add_array("history.items", catalogue.histories.items);
  writer.add_array("history.weights", catalogue.histories.weights);
  return writer;
}

void Recommender::save(const std::string& path) const {
  ranking_writer(*model_).save(path, [&] {
    if (model_->mapping) model_->mapping->check();
  });
}

Recommender Recommender::load(const std::string& path, std::shared_ptr<Device> device) {
  const SafetensorsReader reader = reader_of(FileKind::model, path, /*ranks=*/true);
  RankingModel model{.device = device ? std::move(device) : open_device()};
  model.host = host_beside(model.device);
  parse_stored(reader, [&] {
    model.options = options_in(reader);
    model.format = read_log_format(reader, model.options.read);
    model.catalogue = read_catalogue(reader, model.format.rules);
    const auto stored = stored_json(reader, "ranking");
    const auto width = stored.at("width").get<u64>();
    require(width > 0 && width >> 32 == 0, "its vectors cannot have the width {}", width);
    const Network layout = TowerVectors::layout(
        *model.catalogue, width,
        parse_enum<ElementType>("table_precision",
                                stored.at("table_precision").get<std::string>()));
    model.vectors = TowerVectors(layout, open_weights(reader, *model.host, layout));
    reader.read_floats(kNewUser, 1, width, 0, model.vectors.new_user);
    stored.at("item_length").get_to(model.vectors.item_length);
    stored.at("recency").get_to(model.vectors.recency);
    stored.get_to(model.training);
    if (stored.contains("trend")) read_trend(reader, stored.at("trend"), model);
    if (is_sequence_model(model.options)) model.vectors.encoder = read_encoder(reader, model);
    if (stored.contains("population")) {
      stored.at("population").get_to(model.population);
      reader.read_array("popularity", model.popularity);
    }
    require(model.popularity.empty()
                ? !model.catalogue->histories.items.empty()
                : model.popularity.size() == model.catalogue->items.size() && model.population > 0,
            "it lacks its items' popularity");
    for (const u32 tower : {kUserTower, kItemTower})
      model.towers[tower] = read_tower(reader, model, tower);
  });
  model.mapping = reader.mapping();
  reader.check_unchanged();
  return Recommender(finished(std::move(model)));
}

std::string Recommender::to_json() const {
  const Catalogue& catalogue = *model_->catalogue;
  const NamedMatrix& items = model_->vectors.items;
  return json_text(
      {{"model", model_name(model_->options)},
       {"task", "ranking"},
       {"users", catalogue.users.size()},
       {"items", catalogue.items.size()},
       {"interactions", catalogue.histories.items.size()},
       {"holds_histories", catalogue.users.size() > 0},
       {"retired_items", catalogue.retired.size()},
       {"width", items.columns},
       {"table_precision", name_of(items.type())},
       {"half_life", model_->trend ? nlohmann::json(model_->trend.half_life) : nlohmann::json()},
       {"steps", model_->training.steps},
       {"validation", stored_validation(model_->training.validation)},
       {"config", stored_config(model_->options)}},
      2);
}

std::string to_json(const RankingEvaluation& evaluation) {
  const auto put_scores = [](const RankingScores& scores, nlohmann::ordered_json& json) {
    json.update(nlohmann::ordered_json{{"recall", scores.model.recall},
                                       {"ndcg", scores.model.ndcg},
                                       {"coverage", scores.model.coverage},
                                       {"popularity", nlohmann::json(scores.popularity)}});
    if (scores.trending) json["trending"] = nlohmann::json(*scores.trending);
  };
  nlohmann::ordered_json json{{"users", evaluation.users}, {"top", evaluation.top}};
  put_scores(evaluation, json);
  json["unknown_users"] = evaluation.input.unknown_users;
  json["unknown_items"] = evaluation.input.unknown_items;
  for (const auto& [name, scores] :
       {std::pair("known_users", &evaluation.known_users), {"new_users", &evaluation.new_users}}) {
    json[name]["users"] = scores->users;
    if (scores->users > 0) put_scores(*scores, json[name]);
  }
  for (const GroupEvaluation& group : evaluation.groups) {
    nlohmann::ordered_json entry{{"value", group.value}, {"users", group.metrics.rows}};
    for (const auto& [name, value] : group.metrics.others) entry[name] = value;
    for (const auto& [name, value] : group.baseline.others) entry["popularity"][name] = value;
    json["groups"].push_back(std::move(entry));
  }
  return json_text(json);
}

VectorRows vector_rows(const Recommender& model, std::string_view column) {
  const RankingModel& state = model.state();
  const bool of_users = state.tower_of(column) == kUserTower;
  const IdList* const ids = of_users ? &state.catalogue->users : &state.catalogue->items;
  const NamedMatrix* const matrix = of_users ? &state.vectors.users : &state.vectors.items;
  const u64 width = matrix->columns;
  return {ids->size(), width,
          [model, ids](u64 index) { return std::string(ids->text(static_cast<u32>(index))); },
          [model, matrix, width](u64 first, std::span<float> values) {
            matrix->read(*model.state().host, first * width, values);
            if (model.state().mapping) model.state().mapping->check();
            for (u64 at = 0; at < values.size(); at += width) make_unit(values.subspan(at, width));
          }};
}

Vectors Recommender::embeddings(std::string_view column) const {
  const VectorRows rows = vector_rows(*this, column);
  Vectors vectors{ids(column), rows.width, std::vector<float>(rows.count * rows.width)};
  rows.read(0, vectors.values);
  return vectors;
}

}  // namespace weft
