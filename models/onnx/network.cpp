#include <numeric>

#include "weft/models/onnx/parts.h"
#include "weft/models/onnx/sequences.h"
#include "weft/support/text.h"

namespace weft::onnx {
namespace {

/// Keeps the rows.
Term reshaped(const Term& x, const std::vector<u64>& sizes) {
  std::vector<Int> shape{0};
  shape.insert(shape.end(), sizes.begin(), sizes.end());
  return x.op("Reshape", shape);
}

Term transposed(const Term& x, const std::vector<Int>& order) {
  return x.op("Transpose", attribute("perm", order));
}

/// ONNX has the channels first, in images and in filters.
Term slide(const Layer& layer, const Term& x, const std::vector<Term>& parameters) {
  const ImageShape& image = layer.image;
  const Int size = layer.window.size;
  const std::vector window{attribute("kernel_shape", std::vector<Int>(2, size)),
                           attribute("strides", std::vector<Int>(2, layer.window.stride)),
                           attribute("pads", std::vector<Int>(4, layer.window.padding))};
  Term y = transposed(reshaped(x, {image.height, image.width, image.channels}), {0, 3, 1, 2});
  if (parameters.empty()) {
    y = y.op("MaxPool", window);
  } else {
    const Term filters =
        parameters[0].op("Reshape", std::vector<Int>{size, size, image.channels, -1});
    y = y.op("Conv", transposed(filters, {3, 2, 0, 1}),
             parameters[1].op("Reshape", std::vector<Int>{-1}), window);
  }
  return reshaped(transposed(y, {0, 2, 3, 1}), {layer.output.width});
}

Term piecewise_linear(const Layer& layer, const Term& x) {
  std::vector<float> starts(layer.output.width / layer.inputs[0].width);
  std::iota(starts.begin(), starts.end(), 0.0F);
  const Term ramps = (x.add_axis(2) + 1.0F) * (static_cast<float>(starts.size()) / 2) - starts;
  return reshaped(ramps.op("Clip", 0.0F, 1.0F) - 0.5F, {layer.output.width});
}

/// Each vector times the sum of those before it.
Term pair_products(const Layer& layer, const Term& x) {
  const u64 width = layer.output.width;
  const Term all = reshaped(x, {layer.inputs[0].width / width, width});
  return (all * all.op("CumSum", 1, attribute("exclusive", 1))).sum(false);
}

Term pair_dots(const Layer& layer, const Term& x) {
  u64 count = 2;
  while (count * (count - 1) / 2 < layer.output.width) ++count;
  std::vector<Int> below_diagonal;
  for (u64 a = 1; a < count; ++a) {
    for (u64 b = 0; b < a; ++b) below_diagonal.push_back(static_cast<Int>(a * count + b));
  }
  const Term all = reshaped(x, {count, layer.inputs[0].width / count});
  const Term dots = reshaped(all.op("MatMul", transposed(all, {0, 2, 1})), {count * count});
  return dots.op("Gather", below_diagonal, attribute("axis", 1));
}

Term columns(const Layer& layer, const Term& x) {
  const auto first = static_cast<Int>(layer.first_column);
  return x.op("Slice", std::vector{first},
              std::vector{first + static_cast<Int>(layer.output.width)}, std::vector<Int>{1});
}

Term layer_norm(const Layer& layer, const Term& x, const std::vector<Term>& parameters) {
  const Term normal = x.op("LayerNormalization", std::vector<float>(layer.output.width, 1));
  return parameters.empty() ? normal : normal * parameters[0] + parameters[1];
}

class LayerWriter {
 public:
  LayerWriter(Graph& graph, const Network& network, const Weights& weights, std::string prefix,
              const EncodedRows& rows)
      : graph_(graph), network_(network), rows_(rows), prefix_(std::move(prefix)) {
    for (const NamedMatrix& matrix : weights.matrices(network_, prefix_))
      matrices_.emplace(matrix.name, matrix);
  }

  Term write(const Layer& layer, std::vector<Term> inputs) {
    const std::string& kind = layer.kind;
    std::vector<Term> parameters;
    parameters.reserve(layer.parameters.size());
    for (const Parameter parameter : layer.parameters)
      parameters.push_back(graph_.weights(matrix(network_.parameters()[parameter.index].name)));
    if (kind == "dense") {
      // Its parameters are a matrix for the embeddings, one for each input, and the bias.
      if (layer.tables) inputs.insert(inputs.begin(), side_by_side(vectors(layer)));
      for (std::size_t i = 0; i < inputs.size(); ++i)
        parameters.at(i) = inputs[i].op("MatMul", parameters.at(i));
      return sum_of(parameters);
    }
    if (kind == "embed") return side_by_side(vectors(layer));
    if (kind == "embed_add") return sum_of(vectors(layer));
    if (kind == "concatenate") return side_by_side(inputs);
    if (kind == "add") return sum_of(inputs);
    if (kind == "sum") return inputs[0].sum(true);
    if (kind == "one") return rows_.ones;
    if (kind == "piecewise_linear") return piecewise_linear(layer, inputs[0]);
    if (kind == "pair_products") return pair_products(layer, inputs[0]);
    if (kind == "pair_dots") return pair_dots(layer, inputs[0]);
    if (kind == "convolution" || kind == "max_pool") return slide(layer, inputs[0], parameters);
    if (kind == "multiply_add") return inputs[0] * inputs[1] + inputs[2];
    if (kind == "columns") return columns(layer, inputs[0]);
    if (kind == "layer_norm") return layer_norm(layer, inputs[0], parameters);
    if (kind == "unit_length")
      return inputs[0] / ((inputs[0] * inputs[0]).sum(true) + 1e-12F).op("Sqrt");
    if (kind == "attention") return attention(network_, layer, inputs, parameters);
    if (kind == "lstm") return lstm(layer, inputs, parameters);
    fail(ErrorCode::unavailable, "the model has a layer of kind {}, which has no ONNX form",
         shown(kind));
  }

 private:
  const NamedMatrix& matrix(const std::string& name) const { return matrices_.at(prefix_ + name); }

  /// Each field's pooled vector.
  std::vector<Term> vectors(const Layer& layer) {
    const std::string& set = network_.table_sets()[layer.tables.value().index].name;
    std::vector<Term> result;
    for (const IdField& field : network_.input().ids.fields) {
      const auto& [rows, shares] = rows_.fields[result.size()];
      const Term found =
          graph_.weights(matrix(set + "." + network_.table_names()[field.table]), rows);
      result.push_back(shares ? (found * shares).sum(false) : found);
    }
    return result;
  }

  Graph& graph_;
  const Network& network_;
  const EncodedRows& rows_;
  std::string prefix_;
  std::map<std::string, NamedMatrix> matrices_;
};

}  // namespace

Term add_network(Graph& graph, const Model& model, u64 member, const EncodedRows& rows) {
  return add_layers(graph, model.network(), model.members().at(member),
                    fmt::format("member{}.", member), rows);
}

Term add_layers(Graph& graph, const Network& network, const Weights& weights,
                const std::string& prefix, const EncodedRows& rows) {
  LayerWriter writer(graph, network, weights, prefix, rows);
  std::vector<Term> values(network.values().size());
  values[network.numbers().index] = rows.numbers;
  for (const Layer& layer : network.layers()) {
    std::vector<Term> inputs;
    inputs.reserve(layer.inputs.size());
    for (const Value input : layer.inputs) inputs.push_back(values[input.index]);
    const Term output = writer.write(layer, std::move(inputs));
    values[layer.output.index] = layer.rectified ? output.op("Relu") : output;
  }
  return values[network.output().index];
}

}  // namespace weft::onnx
