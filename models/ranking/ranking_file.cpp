#include "weft/models/ranking/ranking_file.h"

#include <filesystem>

#include "weft/models/store/file_kind.h"
#include "weft/models/store/stored_config.h"
#include "weft/models/store/stored_json.h"
#include "weft/models/tuning/option_values.h"
#include "weft/runtime/registry.h"
#include "weft/support/fail.h"

namespace weft {

// These names are the stored format.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RankingMetrics, recall, ndcg, coverage)

namespace {

constexpr const char* kNewUser = "new_user";

template <class Element>
std::string bytes_of(const std::vector<Element>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Element)};
}

template <class Element>
void read_array(const SafetensorsReader& reader, const char* name, std::vector<Element>& values) {
  const std::string bytes = reader.read_bytes(name);
  values.resize(bytes.size() / sizeof(Element));
  bytes.copy(reinterpret_cast<char*>(values.data()), values.size() * sizeof(Element));
}

nlohmann::json stored_validation(const std::optional<RankingMetrics>& metrics) {
  return metrics ? nlohmann::json(*metrics) : nlohmann::json();
}

std::optional<RankingMetrics> validation_in(const nlohmann::json& stored) {
  const nlohmann::json& metrics = stored.at("validation");
  return metrics.is_null() ? std::nullopt : std::optional(metrics.get<RankingMetrics>());
}

std::shared_ptr<const Catalogue> read_catalogue(const SafetensorsReader& reader) {
  const auto catalogue = std::make_shared<Catalogue>();
  catalogue->users = IdList::from_bytes(reader.read_bytes("ids.user"));
  catalogue->items = IdList::from_bytes(reader.read_bytes("ids.item"));
  Histories& histories = catalogue->histories;
  read_array(reader, "history.starts", histories.starts);
  read_array(reader, "history.items", histories.items);
  read_array(reader, "history.weights", histories.weights);
  const auto is_weight = [](float weight) { return weight > 0 && std::isfinite(weight); };
  require(histories.starts.size() == u64{catalogue->users.size()} + 1 && histories.starts[0] == 0 &&
              std::ranges::is_sorted(histories.starts) && !histories.items.empty() &&
              histories.starts.back() == histories.items.size() &&
              histories.weights.size() == histories.items.size() &&
              std::ranges::max(histories.items) < catalogue->items.size() &&
              std::ranges::all_of(histories.weights, is_weight),
          "its histories do not fit its users and items");
  return catalogue;
}

/// Returns false, and leaves it as it was, where the system cannot map the file.
bool map_vectors(const SafetensorsReader& reader, ElementType type, NamedMatrix& matrix) {
  const Tensor values = reader.map(matrix.name, matrix.rows, matrix.columns, type);
  if (!values) return false;
  if (type == ElementType::int8) {
    const Tensor scales =
        reader.map(NamedMatrix::scale_name(matrix.name), matrix.rows, 1, ElementType::fp32);
    if (!scales) return false;
    matrix.scales = {scales.view(0, matrix.rows, 1)};
  }
  matrix.parts = {values.view(0, matrix.rows, matrix.columns)};
  return true;
}

void read_vectors_into(RankingModel& model, const SafetensorsReader& reader, u64 width,
                       ElementType type) {
  // A smaller file is cheap to copy, and may then be overwritten at will.
  constexpr u64 kLeastMappedBytes = u64{4} << 20;
  TowerVectors& vectors = model.vectors;
  vectors.users = {TowerVectors::kUsers, model.catalogue->users.size(), width};
  vectors.items = {TowerVectors::kItems, model.catalogue->items.size(), width};
  if (reader.size() >= kLeastMappedBytes && map_vectors(reader, type, vectors.users) &&
      map_vectors(reader, type, vectors.items)) {
    model.mapping = reader.mapping();
  } else {
    vectors = TowerVectors(*model.host, *model.catalogue, width, type);
    reader.read_matrices(*model.host, {vectors.users, vectors.items});
  }
  vectors.new_user.resize(width);
  reader.read_floats(kNewUser, 1, width, 0, vectors.new_user);
}

SafetensorsReader checkpoint_reader(const std::string& path) {
  if (std::error_code error; !std::filesystem::exists(path, error) && !error) {
    fail(ErrorCode::io,
         "cannot resume: there is no checkpoint '{}'; leave out --resume to start afresh", path);
  }
  return reader_of(FileKind::checkpoint, path, /*ranks=*/true);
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

SafetensorsWriter ranking_writer(const RankingModel& model) {
  const TowerVectors& vectors = model.vectors;
  const Catalogue& catalogue = *model.catalogue;
  SafetensorsWriter writer = ranking_writer_of(FileKind::model);
  writer.set_metadata("config", model.options.to_json());
  writer.set_metadata("ranking", nlohmann::json{{"width", vectors.items.columns},
                                                {"table_precision", name_of(vectors.items.type())},
                                                {"item_length", vectors.item_length},
                                                {"recency", vectors.recency},
                                                {"steps", model.steps},
                                                {"validation", stored_validation(model.validation)}}
                                     .dump());
  writer.add_matrices(*model.host, {vectors.items, vectors.users});
  writer.add_floats(kNewUser, 1, vectors.new_user.size(), [&](SafetensorsWriter::Sink sink) {
    sink(vectors.new_user.data(), vectors.new_user.size() * sizeof(float));
  });
  writer.add_bytes("ids.user", catalogue.users.to_bytes());
  writer.add_bytes("ids.item", catalogue.items.to_bytes());
  writer.add_bytes("history.starts", bytes_of(catalogue.histories.starts));
  writer.add_bytes("history.items", bytes_of(catalogue.histories.items));
  writer.add_bytes("history.weights", bytes_of(catalogue.histories.weights));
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
    model.options.merge_json(reader.metadata("config"), "its config");
    model.catalogue = read_catalogue(reader);
    const auto stored = nlohmann::json::parse(reader.metadata("ranking"));
    const auto width = stored.at("width").get<u64>();
    // Sizes come from the file, so they are held to it before any memory is taken on their word.
    const u64 rows = u64{model.catalogue->users.size()} + model.catalogue->items.size();
    require(width > 0 && checked_product(rows, width) < reader.size(),
            "it has more vectors than it holds");
    read_vectors_into(model, reader, width,
                      parse_enum<ElementType>("table_precision",
                                              stored.at("table_precision").get<std::string>()));
    stored.at("item_length").get_to(model.vectors.item_length);
    stored.at("recency").get_to(model.vectors.recency);
    stored.at("steps").get_to(model.steps);
    model.validation = validation_in(stored);
  });
  reader.check_unchanged();
  return Recommender(finished(std::move(model)));
}

std::string Recommender::to_json() const {
  const Catalogue& catalogue = *model_->catalogue;
  const NamedMatrix& items = model_->vectors.items;
  return json_text({{"model", "two-tower"},
                    {"task", "ranking"},
                    {"users", catalogue.users.size()},
                    {"items", catalogue.items.size()},
                    {"interactions", catalogue.histories.items.size()},
                    {"width", items.columns},
                    {"table_precision", name_of(items.type())},
                    {"steps", model_->steps},
                    {"validation", stored_validation(model_->validation)},
                    {"config", stored_config(model_->options)}},
                   2);
}

std::string to_json(const RankingEvaluation& evaluation) {
  return json_text({{"users", evaluation.input.users},
                    {"top", evaluation.top},
                    {"recall", evaluation.model.recall},
                    {"ndcg", evaluation.model.ndcg},
                    {"coverage", evaluation.model.coverage},
                    {"popularity", nlohmann::json(evaluation.popularity)},
                    {"unknown_users", evaluation.input.unknown_users},
                    {"unknown_items", evaluation.input.unknown_items}});
}

VectorRows vector_rows(const Recommender& model, std::string_view column) {
  const RankingModel& state = model.state();
  const bool of_users = state.names_users(column);
  const IdList* const ids = of_users ? &state.catalogue->users : &state.catalogue->items;
  const NamedMatrix* const matrix = of_users ? &state.vectors.users : &state.vectors.items;
  const u64 width = matrix->columns;
  return {matrix->rows, width,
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

SafetensorsWriter checkpoint_writer(const RankingPosition& position, Device& device,
                                    const std::vector<NamedMatrix>& state) {
  SafetensorsWriter writer = ranking_writer_of(FileKind::checkpoint);
  writer.set_metadata("config", position.given.to_json());
  writer.set_metadata("position", json_text({{"fingerprint", position.fingerprint},
                                             {"trials", nlohmann::json(position.trials)},
                                             {"fit", position.fit},
                                             {"is_final", position.is_final},
                                             {"validation", stored_validation(position.validation)},
                                             {"step", position.step},
                                             {"epoch_loss", position.epoch_loss.total},
                                             {"epoch_weight", position.epoch_loss.weight}}));
  writer.add_matrices(device, state);
  return writer;
}

RankingCheckpoint::RankingCheckpoint(const std::string& path) : reader(checkpoint_reader(path)) {
  parse_stored(reader, [&] {
    position.given.merge_json(reader.metadata("config"), "its config");
    // In released checkpoints, this stands for no schedule given.
    if (!position.given.model.empty() && position.given.schedule == Schedule::constant)
      position.given.schedule.reset();
    const auto stored = nlohmann::json::parse(reader.metadata("position"));
    stored.at("fingerprint").get_to(position.fingerprint);
    stored.at("trials").get_to(position.trials);
    stored.at("fit").get_to(position.fit);
    stored.at("is_final").get_to(position.is_final);
    position.validation = validation_in(stored);
    stored.at("step").get_to(position.step);
    stored.at("epoch_loss").get_to(position.epoch_loss.total);
    stored.at("epoch_weight").get_to(position.epoch_loss.weight);
  });
}

}  // namespace weft
