#include "weft/models/layers/stored_layers.h"

#include <algorithm>

#include "weft/models/image_layers.h"
#include "weft/models/layers/parts.h"
#include "weft/models/layers/positions.h"
#include "weft/support/fail.h"
#include "weft/support/json.h"
#include "weft/support/text.h"

namespace weft {
namespace {

using LayerJson = nlohmann::ordered_json;

constexpr std::string_view kStoredKinds =
    "dense embed embed_add concatenate add multiply_add sum one piecewise_linear pair_products "
    "pair_dots convolution max_pool columns layer_norm unit_length";

/// The one number, besides its inputs, that a layer of this kind is made from.
u64 size_of(const Layer& layer) {
  if (layer.kind == "convolution") {
    const u64 positions =
        u64{layer.window.positions(layer.image.height)} * layer.window.positions(layer.image.width);
    return layer.output.width / std::max<u64>(positions, 1);
  }
  if (layer.inputs.empty()) return layer.output.width;
  if (layer.kind == "piecewise_linear") return layer.output.width / layer.inputs[0].width;
  if (layer.kind != "pair_dots") return layer.output.width;
  u64 vectors = 2;
  while (vectors * (vectors - 1) / 2 < layer.output.width) ++vectors;
  return layer.inputs[0].width / vectors;
}

/// `numbers` has the number of each value: 0 for the input's, and from 1 for the layers' outputs.
LayerJson layer_json(const Network& network, const Layer& layer, const std::vector<u64>& numbers) {
  require(is_one_of(layer.kind, kStoredKinds),
          "a model file can hold only Weft's own layers, and this network has one of the kind {}; "
          "Weights::save keeps its weights alone",
          shown(layer.kind));
  LayerJson json{{"kind", layer.kind}, {"inputs", LayerJson::array()}, {"size", size_of(layer)}};
  for (const Value input : layer.inputs) json["inputs"].push_back(numbers[input.index]);
  if (!layer.parameters.empty()) {
    const std::string& bias = network.parameters()[layer.parameters.back().index].name;
    json["name"] = bias.substr(0, bias.rfind('.'));
  }
  if (layer.kind == "columns") json["first"] = layer.first_column;
  if (layer.rectified) json["relu"] = true;
  if (layer.tables) json["tables"] = layer.tables->index;
  if (layer.image.size() > 0) {
    json["image"] = {layer.image.height, layer.image.width, layer.image.channels};
    json["window"] = {layer.window.size, layer.window.stride, layer.window.padding};
  }
  return json;
}

Value add_image_layer(Network& network, const LayerJson& json, Value x) {
  const auto image = json.at("image").get<std::array<u32, 3>>();
  const auto sides = json.at("window").get<std::array<u32, 3>>();
  const layers::Image input{x, {image[0], image[1], image[2]}};
  const Window window{sides[0], sides[1], sides[2]};
  if (json.at("kind") == "max_pool") return layers::max_pool(network, input, window).value;
  return layers::convolution(network, json.at("name").get<std::string>(), input,
                             {json.at("size").get<u32>(), window, json.value("relu", false)})
      .value;
}

Value add_stored_layer(Network& network, const LayerJson& json, std::vector<Value> inputs) {
  const auto kind = json.at("kind").get<std::string>();
  const auto size = json.at("size").get<u32>();
  const auto tables = [&] { return TableSet{json.at("tables").get<u32>()}; };
  if (kind == "concatenate") return layers::concatenate(network, inputs);
  if (kind == "add") return layers::add(network, inputs);
  inputs.resize(3);
  if (kind == "dense") {
    const auto name = json.at("name").get<std::string>();
    const layers::Dense dense{.units = size, .relu = json.value("relu", false)};
    return json.contains("tables") ? layers::embed_dense(network, name, tables(), inputs[0], dense)
                                   : layers::dense(network, name, inputs[0], dense);
  }
  if (kind == "embed") return layers::embed(network, tables());
  if (kind == "embed_add") return layers::embed(network, tables(), Combine::add);
  if (kind == "multiply_add") return layers::multiply_add(network, inputs[0], inputs[1], inputs[2]);
  if (kind == "sum") return layers::sum(network, inputs[0]);
  if (kind == "one") return constant_one(network);
  if (kind == "piecewise_linear") return layers::piecewise_linear(network, inputs[0], size);
  if (kind == "columns")
    return layers::columns(network, inputs[0], json.at("first").get<u64>(), size);
  if (kind == "unit_length") return layers::unit_length(network, inputs[0]);
  if (kind == "layer_norm") {
    return layers::layer_norm(network, json.value("name", kind), inputs[0],
                              {.learned = json.contains("name")});
  }
  if (kind == "pair_products") return layers::pair_products(network, inputs[0], size);
  if (kind == "pair_dots") return layers::pair_dots(network, inputs[0], size);
  require(kind == "convolution" || kind == "max_pool", "it has a layer of the unknown kind {}",
          shown(kind));
  return add_image_layer(network, json, inputs[0]);
}

/// A user's layer may borrow the kind of one of Weft's.
void require_same_network(const Network& given, const Network& rebuilt) {
  const auto same_layer = [](const Layer& a, const Layer& b) {
    return a.output.width == b.output.width && a.inputs.size() == b.inputs.size() &&
           a.rectified == b.rectified && a.queues_ops == b.queues_ops &&
           a.takes_strides == b.takes_strides && a.applies_masks == b.applies_masks;
  };
  const auto same_parameter = [](const auto& a, const auto& b) {
    return a.name == b.name && a.rows == b.rows && a.columns == b.columns;
  };
  require(std::ranges::equal(given.layers(), rebuilt.layers(), same_layer) &&
              std::ranges::equal(given.parameters(), rebuilt.parameters(), same_parameter),
          "a model file can hold only Weft's own layers, and this network has a layer or a "
          "parameter that they did not make; Weights::save keeps its weights alone");
}

}  // namespace

std::string layers_json(const Network& network) {
  require(!position_number(network),
          "a model takes each row alone, and this network takes sequences of rows; Weights::save "
          "keeps its weights");
  LayerJson json{{"tables", LayerJson::array()}, {"layers", LayerJson::array()}};
  for (const Network::TableSetInfo& set : network.table_sets()) {
    require(set.use.has_value(), "network: no layer reads tables '{}'", set.name);
    std::vector<u32> widths;
    widths.reserve(set.shapes.size());
    for (const TableShape& shape : set.shapes) widths.push_back(shape.width);
    json["tables"].push_back({{"name", set.name}, {"widths", widths}});
  }
  std::vector<u64> numbers(network.values().size());
  for (const Layer& layer : network.layers()) {
    json["layers"].push_back(layer_json(network, layer, numbers));
    numbers[layer.output.index] = json["layers"].size();
  }
  std::string text = json_text(json);
  require_same_network(network, network_from_json(text, network.input(), network.table_names()));
  return text;
}

Network network_from_json(std::string_view text, InputShape input,
                          std::vector<std::string> table_names) try {
  const LayerJson json = LayerJson::parse(text);
  Network network(std::move(input), std::move(table_names));
  for (const LayerJson& set : json.at("tables")) {
    const auto widths = set.at("widths").get<std::vector<u32>>();
    require(std::ranges::count(widths, 0) == 0, "it has a table of no width");
    network.add_tables(set.at("name").get<std::string>(), widths, 0);
  }
  std::vector<Value> values{network.numbers()};
  for (const LayerJson& layer : json.at("layers")) {
    std::vector<Value> inputs;
    for (const u64 number : layer.at("inputs").get<std::vector<u64>>()) {
      require(number < values.size(), "its layer {} reads one that comes later", values.size());
      inputs.push_back(values[number]);
    }
    values.push_back(add_stored_layer(network, layer, std::move(inputs)));
  }
  return network;
} catch (const LayerJson::exception& error) {
  fail(ErrorCode::invalid_argument, "the network's list of layers is not whole: {}", error.what());
}

}  // namespace weft
