#include "weft/models/onnx/network.h"
#include "weft/support/text.h"

namespace weft::onnx {
namespace {

/// What Predictor makes of a network's output.
Name prediction_of(Graph& graph, Task task, const Name& output) {
  if (task == Task::regression) return graph.cast(output, Type::float64);
  if (task == Task::multiclass) return graph.op("Softmax", {output});
  return graph.op("Softmax", {graph.op("Mul", {output, graph.constants<float>({0, 1})})});
}

void add_quantity(Graph& graph, const Schema& schema, const Name& total, double members) {
  const Name scaled = graph.op(
      "Mul", {graph.sum(total, 1, false), graph.constant(schema.target_scale() / members)});
  graph.output({"prediction", Type::float64, "the predicted " + schema.target()},
               graph.op("Add", {scaled, graph.constant(schema.target_mean())}));
}

void add_classes(Graph& graph, const Schema& schema, const Name& total, float members) {
  const std::vector<std::string>& classes = schema.classes();
  const Name mean = graph.op("Div", {total, graph.constant(members)});
  const Name best =
      graph.op("ArgMax", {mean}, {attribute("axis", 1), attribute("keepdims", Int{0})});
  graph.output({"prediction", Type::string, "the likeliest " + schema.target()},
               graph.op("Gather", {graph.texts(classes), best}));
  graph.output({"probabilities", Type::float32, "of " + listed(classes), classes.size()}, mean);
}

}  // namespace
}  // namespace weft::onnx

namespace weft {

OnnxSummary export_onnx(const Model& model, const std::string& path, const OnnxOptions& options) {
  const Schema& schema = model.schema();
  const u64 members = model.description().members.size();
  onnx::Graph graph;
  const onnx::EncodedRows rows = onnx::encode_columns(graph, schema);
  std::vector<onnx::Name> predictions;
  for (u64 member = 0; member < members; ++member) {
    predictions.push_back(
        onnx::prediction_of(graph, schema.task(), onnx::add_network(graph, model, member, rows)));
  }
  const onnx::Name total = graph.add_all(predictions);
  if (schema.task() == Task::regression) {
    onnx::add_quantity(graph, schema, total, static_cast<double>(members));
  } else {
    onnx::add_classes(graph, schema, total, static_cast<float>(members));
  }
  return graph.save(path, options);
}

}  // namespace weft
