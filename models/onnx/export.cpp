#include <fmt/format.h>

#include "weft/models/layers/target_objective.h"
#include "weft/models/onnx/network.h"
#include "weft/models/outputs.h"
#include "weft/support/json.h"
#include "weft/support/text.h"

namespace weft::onnx {
namespace {

/// Writes the outputs of one target, as TargetObjective and Decider make them.
class HeadWriter {
 public:
  HeadWriter(Graph& graph, const Schema& schema, const TargetObjective::Head& head)
      : graph_(graph), schema_(schema), head_(head), target_(head.target) {}

  void write(const std::vector<Name>& members, std::optional<double> threshold) {
    std::vector<Name> predictions;
    predictions.reserve(members.size());
    for (const Name& outputs : members) predictions.push_back(prediction_of(own_part(outputs)));
    const Name total = graph_.add_all(predictions);
    if (target_.task == Task::regression)
      return add_values(total, static_cast<double>(members.size()));
    add_classes(graph_.op("Div", {total, graph_.constant(static_cast<float>(members.size()))}),
                threshold);
  }

 private:
  std::string named(std::string_view name) const { return output_name(schema_, target_, name); }

  Name own_part(const Name& outputs) {
    if (schema_.targets().size() == 1) return outputs;
    const auto first = static_cast<Int>(head_.first_output);
    return graph_.op("Slice", {outputs, graph_.constants<Int>({first}),
                               graph_.constants<Int>({first + static_cast<Int>(head_.outputs)}),
                               graph_.constants<Int>({1})});
  }

  Name prediction_of(Name output) {
    if (target_.task == Task::multilabel) return graph_.op("Sigmoid", {output});
    if (target_.task == Task::multiclass) return graph_.op("Softmax", {output});
    if (target_.task == Task::binary)
      return graph_.op("Softmax", {graph_.op("Mul", {output, graph_.constants<float>({0, 1})})});
    if (target_.loss.has_log_link()) {
      output = graph_.op("Exp", {graph_.op("Clip", {output, graph_.constant(-kLargestLogOutput),
                                                    graph_.constant(kLargestLogOutput)})});
    }
    if (head_.outputs > 1) output = graph_.sort_rows(output, head_.outputs);
    return at_least(graph_.cast(output, Type::float64), -target_.offset / target_.scale);
  }

  Name at_least(const Name& x, double least) {
    return target_.never_negative ? graph_.op("Max", {x, graph_.constant(least)}) : x;
  }

  void add_values(const Name& total, double members) {
    const bool is_one = head_.predictions == 1;
    const Name scaled = graph_.op("Mul", {is_one ? graph_.sum(total, 1, false) : total,
                                          graph_.constant(target_.scale / members)});
    const Name values = at_least(graph_.op("Add", {scaled, graph_.constant(target_.offset)}), 0);
    if (is_one)
      return graph_.output({named("prediction"), Type::float64, "the predicted " + target_.name},
                           values);
    const std::string quantiles = fmt::format("{}", fmt::join(target_.loss.parameters, ", "));
    graph_.output({named("quantiles"), Type::float64, "at " + quantiles, head_.predictions},
                  values);
    graph_.set_metadata(named("quantiles"), "[" + quantiles + "]");
  }

  /// 1 or 0 for each probability.
  Name passes(const Name& probabilities, std::optional<double> threshold) {
    return graph_.cast(
        graph_.op(threshold ? "GreaterOrEqual" : "Greater",
                  {probabilities, graph_.constant(static_cast<float>(threshold.value_or(0.5)))}),
        Type::int64);
  }

  void add_classes(const Name& mean, std::optional<double> threshold) {
    const std::vector<std::string>& classes = target_.classes;
    if (target_.task == Task::multilabel) {
      graph_.output(
          {named("prediction"), Type::int64, "1 for each label that a row has", classes.size()},
          passes(mean, threshold));
    } else {
      const Name best =
          threshold
              ? graph_.op("Gather", {passes(mean, threshold), graph_.constant(Int{1})},
                          {attribute("axis", 1)})
              : graph_.op("ArgMax", {mean}, {attribute("axis", 1), attribute("keepdims", Int{0})});
      graph_.output({named("prediction"), Type::string,
                     (threshold ? "the chosen " : "the likeliest ") + target_.name},
                    graph_.op("Gather", {graph_.texts(classes), best}));
    }
    graph_.output({named("probabilities"), Type::float32, "of " + listed(classes), classes.size()},
                  mean);
    graph_.set_metadata(named("classes"), json_text(classes));
  }

  Graph& graph_;
  const Schema& schema_;
  const TargetObjective::Head& head_;
  const Target& target_;
};

}  // namespace
}  // namespace weft::onnx

namespace weft {

OnnxSummary export_onnx(const Model& model, const std::string& path, const OnnxOptions& options) {
  const Schema& schema = model.schema();
  const Decider decider(schema, options.thresholds);
  onnx::Graph graph;
  const onnx::EncodedRows rows = onnx::encode_columns(graph, schema);
  std::vector<onnx::Name> members;
  while (members.size() < model.description().members.size())
    members.push_back(onnx::add_network(graph, model, members.size(), rows));
  u64 index = 0;
  for (const TargetObjective::Head& head : target_objective(model.network()).heads())
    onnx::HeadWriter(graph, schema, head).write(members, decider.threshold(index++));
  return graph.save(path, options);
}

}  // namespace weft
