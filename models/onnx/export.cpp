#include <fmt/format.h>

#include "weft/models/layers/target_objective.h"
#include "weft/models/onnx/parts.h"
#include "weft/models/outputs.h"
#include "weft/support/json.h"
#include "weft/support/text.h"

namespace weft::onnx {
namespace {

/// One member's, as TargetObjective makes it.
Term prediction_of(const TargetObjective::Head& head, Term output) {
  const Target& target = head.target;
  if (target.task == Task::multilabel) return output.op("Sigmoid");
  if (target.task == Task::multiclass) return output.op("Softmax");
  if (target.task == Task::binary) return (output * std::vector<float>{0, 1}).op("Softmax");
  if (target.loss.has_log_link())
    output = output.op("Clip", -kLargestLogOutput, kLargestLogOutput).op("Exp");
  if (head.outputs > 1) output = output.top_k(head.outputs, /*largest=*/false).first;
  output = output.as(Type::float64);
  return target.never_negative ? output.op("Max", -target.offset / target.scale) : output;
}

void add_values(const Schema& schema, const Target& target, const Term& total, double members) {
  Graph& graph = *total.graph;
  const bool is_one = target.predictions() == 1;
  Term values = (is_one ? total.sum(false) : total) * (target.scale / members) + target.offset;
  // ONNX Runtime has no Sinh for doubles.
  if (target.log_unit > 0)
    values = (values.op("Exp") - values.op("Neg").op("Exp")) * (target.log_unit / 2);
  if (target.never_negative) values = values.op("Max", 0.0);
  const std::string name = output_name(schema, target, is_one ? "prediction" : "quantiles");
  if (is_one) return graph.output({name, Type::float64, "the predicted " + target.name}, values);
  const std::string quantiles = fmt::format("{}", fmt::join(target.loss.parameters, ", "));
  graph.output({name, Type::float64, "at " + quantiles, target.predictions()}, values);
  graph.set_metadata(name, "[" + quantiles + "]");
}

/// As Decider chooses them.
void add_classes(const Schema& schema, const Target& target, const Term& mean,
                 std::optional<double> threshold) {
  Graph& graph = *mean.graph;
  const std::vector<std::string>& classes = target.classes;
  const auto named = [&](const char* name) { return output_name(schema, target, name); };
  const auto passes = [&] {
    return (threshold ? mean.op("GreaterOrEqual", static_cast<float>(*threshold)) : mean > 0.5F)
        .as(Type::int64);
  };
  if (target.task == Task::multilabel) {
    graph.output(
        {named("prediction"), Type::int64, "1 for each label that a row has", classes.size()},
        passes());
  } else {
    const Term best = threshold
                          ? passes().op("Gather", 1, attribute("axis", 1))
                          : mean.op("ArgMax", attribute("axis", 1), attribute("keepdims", Int{0}));
    graph.output({named("prediction"), Type::string,
                  (threshold ? "the chosen " : "the likeliest ") + target.name},
                 best.pick(graph.texts(classes)));
  }
  graph.output({named("probabilities"), Type::float32, "of " + listed(classes), classes.size()},
               mean);
  graph.set_metadata(named("classes"), json_text(classes));
}

void add_head(const Schema& schema, const TargetObjective::Head& head, std::vector<Term> members,
              std::optional<double> threshold) {
  const std::vector first{static_cast<Int>(head.first_output)};
  const std::vector end{static_cast<Int>(head.first_output + head.outputs)};
  for (Term& outputs : members) {
    if (schema.targets().size() > 1) outputs = outputs.op("Slice", first, end, std::vector<Int>{1});
    outputs = prediction_of(head, outputs);
  }
  const auto count = static_cast<float>(members.size());
  if (head.target.task == Task::regression)
    return add_values(schema, head.target, sum_of(members), count);
  add_classes(schema, head.target, sum_of(members) / count, threshold);
}

}  // namespace
}  // namespace weft::onnx

namespace weft {

OnnxSummary export_onnx(const Model& model, const std::string& path, const OnnxOptions& options) {
  const Schema& schema = model.schema();
  const Decider decider(schema, options.thresholds);
  onnx::Graph graph([&](const Tensor& piece, void* elements) {
    const std::lock_guard turn(model.device().turn());
    download(model.device(), piece, elements);
    model.members();  // Throws if a mapped file changed while it was read.
  });
  const onnx::EncodedRows rows = onnx::encode_columns(graph, schema);
  std::vector<onnx::Term> members;
  while (members.size() < model.description().members.size())
    members.push_back(onnx::add_network(graph, model, members.size(), rows));
  u64 index = 0;
  for (const TargetObjective::Head& head : target_objective(model.network()).heads())
    onnx::add_head(schema, head, members, decider.threshold(index++));
  return graph.save(path, options);
}

}  // namespace weft
