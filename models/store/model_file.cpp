#include "weft/models/store/model_file.h"

#include "weft/models/step/table_cache.h"
#include "weft/models/store/background.h"
#include "weft/models/store/stored_json.h"
#include "weft/models/tuning/option_values.h"
#include "weft/models/tuning/settings.h"
#include "weft/models/tuning/stored_config.h"
#include "weft/support/fail.h"

namespace weft {

// These names are the stored format.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Architecture, name, outputs, embedding_sizes, hidden, bottom,
                                   cross_layers, number_pieces, dropout, frozen_tables)

namespace {

/// Among the architecture's keys, unless it is fp32.
constexpr const char* kTablePrecision = "table_precision";

std::string member_prefix(u64 member) {
  return member == 0 ? "" : fmt::format("member{}.", member);
}

}  // namespace

void add_schema(SafetensorsWriter& writer, const Schema& schema, const std::string& prefix) {
  writer.set_metadata(prefix + "schema", schema.to_json());
  writer.add_bytes(prefix + "vocabularies", schema.vocabulary_bytes());
}

Schema read_schema(const SafetensorsReader& reader, const std::string& prefix) {
  return Schema::from_stored(reader.metadata(prefix + "schema"),
                             reader.read_bytes(prefix + "vocabularies"));
}

u64 stored_bytes(const Schema& schema) {
  // The header holds JSON as text, and escaping may double it.
  return schema.vocabulary_bytes().size() + 2 * schema.to_json().size();
}

ModelDescription read_description(const SafetensorsReader& reader, FileKind kind) {
  return parse_stored(reader, [&] {
    ModelDescription description{read_schema(reader), options_in(reader)};
    const auto stored = stored_json(reader, "architecture");
    stored.get_to(description.architecture);
    description.architecture.layers = reader.metadata("layers");
    description.architecture.table_precision =
        parse_enum<ElementType>(kTablePrecision, stored.value(kTablePrecision, "fp32"));
    const auto training = stored_json(reader, "training");
    training.at("rows").get_to(description.train_rows);
    training.at("members").get_to(description.members);
    if (const std::string rows = reader.metadata("background"); !rows.empty())
      description.background = background_from_json(rows, description.schema);

    const Architecture& architecture = description.architecture;
    const Schema& schema = description.schema;
    require(kind == FileKind::checkpoint || !description.members.empty(), "it holds no network");
    require(architecture.outputs == outputs_for(schema), "its outputs do not fit its task");
    // Sizes come from the file, so they are held to it before any memory is taken on their word.
    require(architecture.cross_layers < reader.size() &&
                checked_product(network_for(architecture, schema).weight_count(),
                                description.members.size()) < reader.size(),
            "its network has more weights than it holds");
    return description;
  });
}

SafetensorsWriter model_writer(FileKind kind, Device& device, const ModelDescription& description,
                               const Network& network, const std::vector<Weights>& members) {
  SafetensorsWriter writer = writer_of(kind, description.options);
  add_schema(writer, description.schema);
  nlohmann::json architecture = description.architecture;
  if (const ElementType type = description.architecture.table_precision; type != ElementType::fp32)
    architecture[kTablePrecision] = name_of(type);
  writer.set_metadata("architecture", architecture.dump());
  const std::string& layers = description.architecture.layers;
  if (!layers.empty()) writer.set_metadata("layers", layers);
  writer.set_metadata("training", stored_text({{"rows", description.train_rows},
                                               {"members", description.members}}));
  if (kind == FileKind::model && description.background.rows > 0)
    writer.set_metadata("background", background_json(description.background));

  for (std::size_t member = 0; member < members.size(); ++member) {
    writer.add_matrices(device, members[member].matrices(network, member_prefix(member)));
  }
  return writer;
}

ModelFile::ModelFile(const std::string& path, FileKind kind)
    : reader_(reader_of(kind, path)), description_(read_description(reader_, kind)) {}

Weights open_weights(const SafetensorsReader& reader, Device& device, const Network& network,
                     const std::string& prefix) {
  // Sizes come from the file, so they are held to it before any memory is taken on their word.
  if (network.weight_count() >= reader.size()) reader.damaged("it has more weights than it holds");
  const auto copied = [&] {
    Weights weights(device, network);
    reader.read_matrices(device, weights.matrices(network, prefix));
    return weights;
  };
  // A smaller file is cheap to copy, and may then be overwritten at will.
  constexpr u64 kLeastMappedBytes = u64{4} << 20;
  if ((device.host() == nullptr && !network.table_host()) || reader.size() < kLeastMappedBytes)
    return copied();
  Weights weights;
  weights.dense = zeros(device, 1, network.dense_elements());
  reader.read_matrices(device, weights.matrices(network, prefix));
  for (const Network::TableSetInfo& set : network.table_sets()) {
    std::vector<Tensor> buffers;
    std::vector<Tensor> scales;
    for (const TableShape& shape : set.shapes) {
      const std::string name = prefix + set.name + "." + network.table_names()[buffers.size()];
      if (!buffers.emplace_back(reader.map(name, shape.rows, shape.width, set.type)) ||
          (set.type == ElementType::int8 &&
           !scales.emplace_back(
               reader.map(NamedMatrix::scale_name(name), shape.rows, 1, ElementType::fp32)))) {
        return copied();
      }
    }
    weights.tables.emplace_back(set.shapes, std::move(buffers), scales);
  }
  return weights;
}

std::vector<Weights> ModelFile::open_members(Device& device) const {
  Network network = network_for(description_.architecture, description_.schema);
  place_for_prediction(network, device, description_.members.size());
  std::vector<Weights> members(description_.members.size());
  for (std::size_t member = 0; member < members.size(); ++member)
    members[member] = open_weights(reader_, device, network, member_prefix(member));
  return members;
}

std::vector<Weights> read_members(const SafetensorsReader& reader, Device& device,
                                  const Network& network, u64 members) {
  std::vector<Weights> all;
  for (u64 member = 0; member < members; ++member) {
    reader.read_matrices(
        device, all.emplace_back(device, network).matrices(network, member_prefix(member)));
  }
  return all;
}

void ModelFile::read_rows(const std::string& table, const TableShape& shape, ElementType type,
                          u64 first_row, std::span<float> values) const {
  reader_.read_floats(table, shape.rows, shape.width, first_row * shape.width, values, type);
  if (type == ElementType::int8) {
    std::vector<float> scales(values.size() / shape.width);
    reader_.read_floats(NamedMatrix::scale_name(table), shape.rows, 1, first_row, scales);
    for (u64 index = 0; index < values.size(); ++index)
      values[index] *= scales[index / shape.width];
  }
  reader_.check_unchanged();
}

std::string to_json(const ModelDescription& description) {
  const Schema& schema = description.schema;
  const u64 weights = network_for(description.architecture, schema).weight_count();
  nlohmann::json json{{"model", description.architecture.name},
                      {"task", name_of(schema.task())},
                      {"target", schema.target()},
                      {"classes", schema.classes()},
                      {"columns", schema.describe()},
                      {"weights", weights * description.members.size()},
                      {kTablePrecision, name_of(description.architecture.table_precision)},
                      {"train_rows", description.train_rows},
                      {"members", description.members},
                      {"config", stored_config(description.options)}};
  for (const Target& target : schema.targets()) {
    if (is_plain(schema.targets())) break;
    nlohmann::json& entry = json["targets"].emplace_back();
    entry = {{"name", target.name}, {"task", name_of(target.task)}, {"classes", target.classes}};
    if (target.task == Task::regression) entry["loss"] = target.loss.text();
    if (!target.class_weights.empty()) entry["class_weights"] = target.class_weights;
  }
  return json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace weft
