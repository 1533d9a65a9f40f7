#include "weft/models/store/model_file.h"

#include "weft/models/training/snapshot.h"
#include "weft/models/tuning/option_values.h"
#include "weft/models/tuning/settings.h"
#include "weft/support/fail.h"
#include "weft/support/json.h"
#include "weft/support/text.h"

namespace weft {

// These names are the stored format.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Architecture, name, outputs, embedding_sizes, hidden, bottom,
                                   cross_layers, number_pieces, dropout, frozen_tables)

void to_json(nlohmann::json& json, const Metrics& metrics) {
  json = {{"rows", metrics.rows}};
  for (const auto& [name, value] : metrics.named()) json[name] = value;
}

void from_json(const nlohmann::json& json, Metrics& metrics) {
  const auto read = [&](const char* name) {
    return json.contains(name) ? std::optional(json[name].get<double>()) : std::nullopt;
  };
  metrics = {json.at("rows").get<u64>(), read("auc"),  read("log_loss"),
             read("accuracy"),           read("rmse"), read("mae")};
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MemberSummary, steps, epochs, best_epoch, validation)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StepLoss, total, weight)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TrainerPosition, step, epoch_loss, averaged_step, averages,
                                   best_epoch, best)

namespace {

constexpr const char* kBestTensor = "best";

u64 whole_elements(const std::vector<NamedMatrix>& matrices) {
  u64 elements = 0;
  for (const NamedMatrix& matrix : matrices) elements += matrix.rows * matrix.columns;
  return elements;
}

const char* format_name(FileKind kind) {
  if (kind == FileKind::weights) return "weft-weights";
  return kind == FileKind::model ? "weft-model" : "weft-checkpoint";
}

std::string member_prefix(u64 member) {
  return member == 0 ? "" : fmt::format("member{}.", member);
}

SafetensorsWriter writer_of(FileKind kind) {
  SafetensorsWriter writer;
  writer.set_metadata("format", format_name(kind));
  writer.set_metadata("format_version", std::to_string(kModelFormatVersion));
  return writer;
}

void check_identity(const SafetensorsReader& reader, FileKind kind) {
  const std::string format = reader.metadata("format");
  if (format != format_name(kind)) {
    const char* what = "is a safetensors file, but not one that Weft saved";
    if (format == format_name(FileKind::model)) {
      what = kind == FileKind::weights ? "is a whole model; open it with Model::load"
                                       : "is a finished model, not a checkpoint";
    }
    if (format == format_name(FileKind::weights))
      what = "holds only the weights of a network built in C++; open it with Weights::load";
    if (format == format_name(FileKind::checkpoint))
      what = "is a checkpoint, not a model; finish it with `weft train --resume`";
    fail(ErrorCode::bad_input, "{} {}", reader.name(), what);
  }
  const u64 version = parse_count(reader.metadata("format_version")).value_or(0);
  if (version == 0) reader.damaged("it has no format version");
  if (version > kModelFormatVersion) {
    fail(ErrorCode::bad_input,
         "{} has format version {}, and this Weft reads up to {}; use a newer Weft", reader.name(),
         version, kModelFormatVersion);
  }
}

/// Runs `parse`, and blames the file for whatever it cannot make sense of.
template <class Parse>
auto parse_stored(const SafetensorsReader& reader, const Parse& parse) {
  try {
    return parse();
  } catch (const nlohmann::json::exception& error) {
    reader.damaged(error.what());
  } catch (const Error& error) {
    if (error.code() == ErrorCode::io) throw;
    reader.damaged(error.what());
  }
}

/// "NAME 3x4" for each matrix, on a line of its own.
std::string outline_of(const std::vector<NamedMatrix>& matrices) {
  std::string text;
  for (const NamedMatrix& matrix : matrices)
    text += fmt::format("{} {}x{}\n", matrix.name, matrix.rows, matrix.columns);
  return text;
}

ModelDescription read_description(const SafetensorsReader& reader, FileKind kind) {
  check_identity(reader, kind);
  reader.verify();
  const std::string vocabularies = reader.read_bytes("vocabularies");
  return parse_stored(reader, [&] {
    ModelDescription description{.schema =
                                     Schema::from_stored(reader.metadata("schema"), vocabularies)};
    description.options.merge_json(reader.metadata("config"), "its config");
    nlohmann::json::parse(reader.metadata("architecture")).get_to(description.architecture);
    const auto training = nlohmann::json::parse(reader.metadata("training"));
    training.at("rows").get_to(description.train_rows);
    training.at("members").get_to(description.members);

    const Architecture& architecture = description.architecture;
    const Schema& schema = description.schema;
    require(kind == FileKind::checkpoint || !description.members.empty(), "it holds no network");
    require(
        architecture.outputs == (schema.task() == Task::multiclass ? schema.classes().size() : 1),
        "its outputs do not fit its task");
    // Sizes come from the file, so they are held to it before any memory is taken on their word.
    require(architecture.cross_layers < reader.size() &&
                checked_product(network_for(architecture, schema).weight_count(),
                                description.members.size()) < reader.size(),
            "its network has more weights than it holds");
    return description;
  });
}

}  // namespace

SafetensorsWriter model_writer(FileKind kind, Device& device, const ModelDescription& description,
                               const Network& network, const std::vector<Weights>& members) {
  SafetensorsWriter writer = writer_of(kind);
  writer.set_metadata("schema", description.schema.to_json());
  writer.set_metadata("config", description.options.to_json());
  writer.set_metadata("architecture", nlohmann::json(description.architecture).dump());
  writer.set_metadata(
      "training",
      nlohmann::json{{"rows", description.train_rows}, {"members", description.members}}.dump());
  writer.add_bytes("vocabularies", description.schema.vocabulary_bytes());
  for (std::size_t member = 0; member < members.size(); ++member) {
    writer.add_matrices(device, members[member].matrices(network, member_prefix(member)));
  }
  return writer;
}

void Weights::save(Device& device, const Network& network, const std::string& path) const {
  SafetensorsWriter writer = writer_of(FileKind::weights);
  writer.set_metadata("matrices", outline_of(matrices(network)));
  writer.add_matrices(device, matrices(network));
  writer.save(path);
}

Weights Weights::load(Device& device, const Network& network, const std::string& path) {
  const SafetensorsReader reader(path);
  check_identity(reader, FileKind::weights);
  reader.verify();
  Weights weights(device, network);
  const auto stored = split_text(reader.metadata("matrices"), "\n");
  const auto wanted = split_text(outline_of(weights.matrices(network)), "\n");
  if (const auto [has, needs] = std::ranges::mismatch(stored, wanted); stored != wanted) {
    fail(ErrorCode::bad_input, "{} is of another network: it has {} where this one has {}",
         reader.name(), shown(has == stored.end() ? "" : *has),
         shown(needs == wanted.end() ? "" : *needs));
  }
  reader.read_matrices(device, weights.matrices(network));
  return weights;
}

void add_trainer(SafetensorsWriter& writer, Device& device, const Trainer& trainer,
                 u64 fingerprint) {
  writer.set_metadata("position", nlohmann::json(trainer.position()).dump());
  writer.set_metadata("data_fingerprint", nlohmann::json(fingerprint).dump());
  writer.add_matrices(device, trainer.state());
  if (trainer.position().best_epoch == 0) return;
  const Snapshot& best = *trainer.best_weights();
  writer.add_floats(
      kBestTensor, 1, whole_elements(trainer.best_matrices()),
      [&best, matrices = trainer.best_matrices()](SafetensorsWriter::Sink sink) {
        u64 held = 0;
        for (const NamedMatrix& matrix : matrices) {
          matrix.stream_whole(
              [&](u64 first, std::span<float> values) { best.read(held + first, values); },
              [&](std::span<const float> values) { sink(values.data(), values.size_bytes()); });
          held += matrix.held_elements();
        }
      });
}

ModelFile::ModelFile(const std::string& path, FileKind kind)
    : reader_(path), description_(read_description(reader_, kind)) {
  if (kind == FileKind::model) return;
  parse_stored(reader_, [&] {
    nlohmann::json::parse(reader_.metadata("position")).get_to(position_);
    nlohmann::json::parse(reader_.metadata("data_fingerprint")).get_to(fingerprint_);
  });
}

std::vector<Weights> ModelFile::read_members(Device& device) const {
  return read_members(device, network_for(description_.architecture, description_.schema));
}

std::vector<Weights> ModelFile::read_members(Device& device, const Network& network) const {
  std::vector<Weights> members;
  for (std::size_t member = 0; member < description_.members.size(); ++member) {
    reader_.read_matrices(
        device, members.emplace_back(device, network).matrices(network, member_prefix(member)));
  }
  return members;
}

void ModelFile::restore(Device& device, Trainer& trainer) const {
  reader_.read_matrices(device, trainer.state());
  trainer.set_position(position_);
  if (position_.best_epoch == 0) return;
  Snapshot* const best = trainer.best_weights();
  if (best == nullptr) reader_.damaged("it has best weights but no validation rows");
  const std::vector<NamedMatrix> matrices = trainer.best_matrices();
  const u64 size = whole_elements(matrices);
  u64 whole = 0;
  u64 held = 0;
  for (const NamedMatrix& matrix : matrices) {
    matrix.for_pieces([&](const Tensor& piece, u64 first, float* host) {
      matrix.pick_held(first, {host, piece.size()}, [&](u64 element, std::span<float> values) {
        reader_.read_floats(kBestTensor, 1, size, whole + element, values);
      });
      best->write(held + first, {host, piece.size()});
    });
    whole += matrix.rows * matrix.columns;
    held += matrix.held_elements();
  }
}

std::string to_json(const ModelDescription& description) {
  const Schema& schema = description.schema;
  const u64 weights = network_for(description.architecture, schema).weight_count();
  const nlohmann::json json{{"model", description.architecture.name},
                            {"task", name_of(schema.task())},
                            {"target", schema.target()},
                            {"classes", schema.classes()},
                            {"columns", schema.describe()},
                            {"weights", weights * description.members.size()},
                            {"train_rows", description.train_rows},
                            {"members", description.members},
                            {"config", nlohmann::json::parse(description.options.to_json())}};
  return json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace weft
