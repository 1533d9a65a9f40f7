#include "weft/models/onnx/sequences.h"

#include <cmath>

namespace weft::onnx {
namespace {

using Ints = std::vector<Int>;

/// ONNX's operators take sequences of one length. A shorter one runs on into the rows that follow
/// it, which no earlier position sees.
class Padding {
 public:
  explicit Padding(const Term& position_column) {
    Graph& graph = *position_column.graph;
    const Term positions = position_column.op("Reshape", Ints{-1}).as(Type::int64);
    const Term is_start = positions < 1;
    const Term longest = positions.op("ReduceMax", attribute("keepdims", Int{0})) + 1;
    steps_ = graph.op("Range", 0, longest, 1);
    sources_ =
        (is_start.op("NonZero").op("Transpose") + steps_).op("Min", positions.op("Size") - 1);
    places_ = (is_start.as(Type::int64).op("CumSum", 0) - 1) * longest + positions;
  }

  /// [steps, steps]: how far each lies behind each, or below 0 ahead.
  Term distances() const { return steps_.add_axis(1) - steps_; }
  /// To [sequences, steps, width].
  Term padded(const Term& rows) const { return sources_.pick(rows); }
  Term packed(const Term& x, Int width) const {
    return places_.pick(x.op("Reshape", Ints{-1, width}));
  }

 private:
  Term steps_;
  Term sources_;
  Term places_;
};

Term permuted(const Term& x, const Ints& order) {
  return x.op("Transpose", attribute("perm", order));
}

}  // namespace

Term attention(const Network& network, const Layer& layer, const std::vector<Term>& inputs,
               const std::vector<Term>& parameters) {
  const Network::ParameterInfo& bias = network.parameters()[layer.parameters[1].index];
  const auto heads = static_cast<Int>(bias.rows);
  const auto window = static_cast<Int>(bias.columns);
  const auto width = static_cast<Int>(layer.output.width);
  const Int head_width = width / heads;
  const Padding padding(inputs[1]);
  const Term qkv = padding.padded(inputs[0].op("MatMul", parameters[0]))
                       .op("Reshape", Ints{0, 0, 3, heads, head_width});
  const auto part = [&](Int index) { return qkv.op("Gather", index, attribute("axis", 2)); };

  const Term far = padding.distances();
  const Term biases =
      parameters[1].op("Gather", far.op("Clip", 0, window - 1), attribute("axis", 1));
  const Term dots = permuted(part(0), {0, 2, 1, 3}).op("MatMul", permuted(part(1), {0, 2, 3, 1}));
  const Term scores = dots / static_cast<float>(std::sqrt(head_width)) +
                      (far < 0).op("Or", far > window - 1).choose(-1e30F, biases);
  const Term mixed = scores.op("Softmax").op("MatMul", permuted(part(2), {0, 2, 1, 3}));
  return padding.packed(permuted(mixed, {0, 2, 1, 3}), width);
}

Term lstm(const Layer& layer, const std::vector<Term>& inputs,
          const std::vector<Term>& parameters) {
  const auto units = static_cast<Int>(layer.output.width);
  // ONNX has a row for each unit of the input, output, forget and cell gates, in that order.
  const auto by_gate = [&](const Term& weights) {
    return permuted(weights, {1, 0})
        .op("Reshape", Ints{4, -1})
        .op("Gather", Ints{0, 3, 1, 2})
        .op("Reshape", Ints{1, 4 * units, -1});
  };
  // It takes a second bias, for the recurrent weights.
  const Term biases =
      by_gate(parameters[1]).op("Reshape", Ints{1, -1}).op("Pad", Ints{0, 0, 0, 4 * units});
  const Padding padding(inputs[1]);
  const Term outputs = permuted(padding.padded(inputs[0]), {1, 0, 2})
                           .op("LSTM", by_gate(parameters[0]), by_gate(parameters[2]), biases,
                               attribute("hidden_size", units));
  return padding.packed(permuted(outputs, {2, 0, 1, 3}), units);
}

}  // namespace weft::onnx
