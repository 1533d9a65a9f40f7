#include "weft/models/onnx/network.h"

#include <numeric>

#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft::onnx {
namespace {

class LayerWriter {
 public:
  LayerWriter(Graph& graph, const Model& model, u64 member, const EncodedRows& rows)
      : graph_(graph), model_(model), network_(model.network()), member_(member), rows_(rows) {
    for (const NamedMatrix& whole : model.members().at(member).matrices(network_)) {
      for (const NamedMatrix& matrix : whole.as_stored()) matrices_.emplace(matrix.name, matrix);
    }
  }

  Name write_all() {
    std::vector<Name> values(network_.values().size());
    values[network_.numbers().index] = rows_.numbers;
    for (const Layer& layer : network_.layers()) {
      std::vector<Name> inputs;
      inputs.reserve(layer.inputs.size());
      for (const Value input : layer.inputs) inputs.push_back(values[input.index]);
      const Name output = write(layer, inputs);
      values[layer.output.index] = layer.rectified ? graph_.op("Relu", {output}) : output;
    }
    return values[network_.output().index];
  }

 private:
  Name write(const Layer& layer, const std::vector<Name>& inputs) {
    const std::string& kind = layer.kind;
    if (kind == "dense") return dense(layer, inputs);
    if (kind == "embed") return graph_.concatenate(vectors(layer));
    if (kind == "embed_add") return graph_.add_all(vectors(layer));
    if (kind == "concatenate") return graph_.concatenate(inputs);
    if (kind == "add") return graph_.add_all(inputs);
    if (kind == "sum") return graph_.sum(inputs[0], 1, true);
    if (kind == "one") return rows_.ones;
    if (kind == "piecewise_linear") return piecewise_linear(layer, inputs[0]);
    if (kind == "pair_products") return pair_products(layer, inputs[0]);
    if (kind == "pair_dots") return pair_dots(layer, inputs[0]);
    if (kind == "convolution" || kind == "max_pool") return slide(layer, inputs[0]);
    if (kind == "multiply_add")
      return graph_.op("Add", {graph_.op("Mul", {inputs[0], inputs[1]}), inputs[2]});
    fail(ErrorCode::unavailable, "the {} model has a layer of kind {}, which has no ONNX form",
         model_.description().architecture.name, shown(kind));
  }

  Name matrix(const std::string& name) {
    return graph_.weights(fmt::format("member{}.{}", member_, name), matrices_.at(name),
                          [model = model_](const Tensor& piece, void* elements) {
                            const std::lock_guard turn(model.device().turn());
                            download(model.device(), piece, elements);
                            // Throws if a mapped file changed while it was read.
                            model.members();
                          });
  }

  /// Each field's pooled vector. Rows are widened once they are gathered, so tables stay small.
  std::vector<Name> vectors(const Layer& layer) {
    const Network::TableSetInfo& set = network_.table_sets()[layer.tables.value().index];
    std::vector<Name> tables;
    std::vector<Name> scales;
    for (const std::string& table : network_.table_names()) {
      const std::string name = set.name + "." + table;
      tables.push_back(matrix(name));
      if (set.type == ElementType::int8) scales.push_back(matrix(NamedMatrix::scale_name(name)));
    }
    std::vector<Name> result;
    for (const IdField& field : network_.input().ids.fields) {
      const auto& [rows, shares] = rows_.fields[result.size()];
      Name found = graph_.op("Gather", {tables[field.table], rows});
      if (set.type != ElementType::fp32) found = graph_.cast(found, Type::float32);
      if (!scales.empty())
        found = graph_.op("Mul", {found, graph_.op("Gather", {scales[field.table], rows})});
      result.push_back(shares.empty() ? found
                                      : graph_.sum(graph_.op("Mul", {found, shares}), 1, false));
    }
    return result;
  }

  /// Its parameters are a matrix for the embeddings, one for each input, and the bias.
  Name dense(const Layer& layer, std::vector<Name> inputs) {
    if (layer.tables) inputs.insert(inputs.begin(), graph_.concatenate(vectors(layer)));
    std::vector<Name> terms;
    for (const Parameter parameter : layer.parameters) {
      const Name weights = matrix(network_.parameters()[parameter.index].name);
      const bool is_bias = terms.size() == inputs.size();
      terms.push_back(is_bias ? weights : graph_.op("MatMul", {inputs[terms.size()], weights}));
    }
    return graph_.add_all(terms);
  }

  /// Keeps the rows.
  Name reshape(const Name& x, const std::vector<u64>& sizes) {
    std::vector<Int> shape{0};
    shape.insert(shape.end(), sizes.begin(), sizes.end());
    return graph_.op("Reshape", {x, graph_.constants(shape)});
  }

  Name transpose(const Name& x, const std::vector<Int>& order) {
    return graph_.op("Transpose", {x}, {attribute("perm", order)});
  }

  /// ONNX has the channels first, in images and in filters.
  Name slide(const Layer& layer, const Name& x) {
    const ImageShape& image = layer.image;
    const Int size = layer.window.size;
    const std::vector window{attribute("kernel_shape", std::vector<Int>(2, size)),
                             attribute("strides", std::vector<Int>(2, layer.window.stride)),
                             attribute("pads", std::vector<Int>(4, layer.window.padding))};
    std::vector inputs{
        transpose(reshape(x, {image.height, image.width, image.channels}), {0, 3, 1, 2})};
    const auto parameter = [&](std::size_t index, const std::vector<Int>& shape) {
      const Name weights = matrix(network_.parameters()[layer.parameters[index].index].name);
      return graph_.op("Reshape", {weights, graph_.constants(shape)});
    };
    if (!layer.parameters.empty()) {
      inputs.push_back(transpose(parameter(0, {size, size, image.channels, -1}), {3, 2, 0, 1}));
      inputs.push_back(parameter(1, {-1}));
    }
    const Name y = graph_.op(inputs.size() > 1 ? "Conv" : "MaxPool", inputs, window);
    return reshape(transpose(y, {0, 2, 3, 1}), {layer.output.width});
  }

  Name piecewise_linear(const Layer& layer, const Name& x) {
    std::vector<float> starts(layer.output.width / layer.inputs[0].width);
    std::iota(starts.begin(), starts.end(), 0.0F);
    Name y = graph_.op("Add", {graph_.add_axis(x, 2), graph_.constant(1.0F)});
    y = graph_.op("Mul", {y, graph_.constant(static_cast<float>(starts.size()) / 2)});
    y = graph_.op("Sub", {y, graph_.constants(starts)});
    y = graph_.op("Clip", {y, graph_.constant(0.0F), graph_.constant(1.0F)});
    return reshape(graph_.op("Sub", {y, graph_.constant(0.5F)}), {layer.output.width});
  }

  /// Each vector times the sum of those before it.
  Name pair_products(const Layer& layer, const Name& x) {
    const u64 width = layer.output.width;
    const Name all = reshape(x, {layer.inputs[0].width / width, width});
    const Name before =
        graph_.op("CumSum", {all, graph_.constant(Int{1})}, {attribute("exclusive", 1)});
    return graph_.sum(graph_.op("Mul", {all, before}), 1, false);
  }

  Name pair_dots(const Layer& layer, const Name& x) {
    u64 count = 2;
    while (count * (count - 1) / 2 < layer.output.width) ++count;
    std::vector<Int> below_diagonal;
    for (u64 a = 1; a < count; ++a) {
      for (u64 b = 0; b < a; ++b) below_diagonal.push_back(static_cast<Int>(a * count + b));
    }
    const Name all = reshape(x, {count, layer.inputs[0].width / count});
    const Name turned = transpose(all, {0, 2, 1});
    const Name dots = reshape(graph_.op("MatMul", {all, turned}), {count * count});
    return graph_.op("Gather", {dots, graph_.constants(below_diagonal)}, {attribute("axis", 1)});
  }

  Graph& graph_;
  const Model& model_;
  const Network& network_;
  u64 member_;
  const EncodedRows& rows_;
  std::map<std::string, NamedMatrix> matrices_;
};

}  // namespace

Name add_network(Graph& graph, const Model& model, u64 member, const EncodedRows& rows) {
  return LayerWriter(graph, model, member, rows).write_all();
}

}  // namespace weft::onnx
