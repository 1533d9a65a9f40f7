// A model's methods that say how good it is, and why.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "calls.h"
#include "weft/models/embeddings.h"
#include "weft/models/explain.h"
#include "weft/models/outputs.h"

namespace weft::python {
namespace {

Source new_rows(const Model& model, const Rows& rows, const std::string& json) {
  return {rows.paths, rows.frame, reading_for(model, json)};
}

nb::dict scores_of(const Metrics& metrics, const Metrics& baseline) {
  nb::dict values = dict_of(metrics);
  values["rows"] = metrics.rows;
  for (const auto& [name, value] : baseline.named()) {
    if (name.ends_with(".rows")) {
      values[text_of(name)] = static_cast<u64>(value);
    } else {
      values[text_of("baseline_" + name)] = value;
    }
  }
  return values;
}

nb::dict evaluate_rows(const Model& model, const Rows& rows, const std::string& json,
                       const std::string& by, const nb::handle& report) {
  const Source source = new_rows(model, rows, json);
  const EvaluationOptions options{by, report.is_none() ? "" : path_of(report)};
  Evaluation result;
  Unlocked().run([&] { result = model.evaluate(source, options); });
  warn_of(result.input.notes);
  nb::dict values = scores_of(result.metrics, result.baseline);
  if (by.empty()) return values;
  nb::dict groups;
  for (const GroupEvaluation& group : result.groups)
    groups[text_of(group.value)] = scores_of(group.metrics, group.baseline);
  values["groups"] = groups;
  return values;
}

nb::list importance_of(const Model& model, const Rows& rows, const std::string& json, u64 most,
                       u64 repeats, u64 seed) {
  const Source source = new_rows(model, rows, json);
  Importances result;
  Unlocked().run([&] { result = importance(model, source, {most, repeats, seed}); });
  warn_of(result.input.notes);
  nb::list records;
  for (const ColumnImportance& column : result.columns)
    records.append(nb::make_tuple(text_of(column.column), column.importance, column.spread));
  return records;
}

nb::tuple explain_rows(const Model& model, const Rows& rows, const std::string& json,
                       const Rows* background, u64 evaluations) {
  const Source source = new_rows(model, rows, json);
  ExplainOptions options{.evaluations = evaluations};
  if (background != nullptr) options.background = new_rows(model, *background, json);
  std::optional<Explainer> explainer;
  std::vector<double> all;
  EncodeSummary input;
  const auto take = [&](u64, std::span<const double> shares) {
    all.insert(all.end(), shares.begin(), shares.end());
  };
  Unlocked().run([&] {
    const Explainer& made = explainer.emplace(model, options);
    input = encode_chunks(source, model.schema(), {}, model.device().threads(),
                          [&](const EncodedChunk& chunk) { made.explain(chunk.data, take); });
  });
  warn_of(input.notes);
  const Explainer& made = explainer.value();
  return nb::make_tuple(made.base(), array_of(std::move(all), made.columns().size()));
}

nb::list neighbors_of(const Model& model, const std::string& column, const std::string& id,
                      u64 count) {
  std::vector<Neighbor> nearest;
  Unlocked().run([&] { nearest = nearest_neighbors(embeddings_of(model, column), id, count); });
  nb::list pairs;
  for (const Neighbor& each : nearest)
    pairs.append(nb::make_tuple(text_of(each.id), each.similarity));
  return pairs;
}

/// The predictions, with 1 in place of each chosen class's probability and 0 for the others.
nb::object decide(const Model& model,
                  const nb::ndarray<const double, nb::c_contig, nb::device::cpu>& predictions,
                  const std::vector<std::string>& thresholds) {
  const Decider decider(model.schema(), thresholds);
  const u64 width = model.prediction_width();
  std::vector<double> decisions(predictions.data(), predictions.data() + predictions.size());
  for (u64 start = 0; start + width <= decisions.size(); start += width) {
    double* own = &decisions[start];
    for (u64 index = 0; const Target& target : model.schema().targets()) {
      if (target.task != Task::regression) {
        std::fill_n(own, target.predictions(), 0);
        for (const u32 chosen : decider.classes(index, {predictions.data() + start, width}))
          own[chosen] = 1;
      }
      own += target.predictions();
      ++index;
    }
  }
  return array_of(std::move(decisions), width);
}

}  // namespace

void bind_scoring(nb::class_<Model>& model) {
  model.def("evaluate", evaluate_rows, nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("importance", importance_of)
      .def("explain", explain_rows, nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def("neighbors", neighbors_of)
      .def("decide", decide)
      .def("prediction_names", [](const Model& own) { return prediction_names(own.schema()); });
}

}  // namespace weft::python
