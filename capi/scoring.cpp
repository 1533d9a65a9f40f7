// What a model's predictions mean, how good they are, and why they are so.
#include <cmath>

#include "weft/capi/handles.h"
#include "weft/models/explain.h"
#include "weft/models/outputs.h"
#include "weft/models/tuning/option_values.h"

using namespace weft;
using namespace weft::capi;

namespace {

struct OwnedLabels : weft_labels {
  explicit OwnedLabels(std::vector<std::string> chosen)
      : weft_labels{sizeof(weft_labels), chosen.size(), nullptr}, texts(std::move(chosen)) {
    labels = texts.data();
  }

  StringList texts;
};

struct OwnedEvaluation : weft_evaluation {
  explicit OwnedEvaluation(const Evaluation& evaluation)
      : weft_evaluation{sizeof(weft_evaluation), evaluation.metrics.rows},
        text(to_json(evaluation)) {
    for (const auto& [name, value] : evaluation.metrics.named()) {
      name_list.add(name);
      own_values.push_back(value);
      constants.push_back(evaluation.baseline.find(name).value_or(NAN));
    }
    count = name_list.size();
    names = name_list.data();
    values = own_values.data();
    baseline = constants.data();
    json = text.c_str();
  }

  std::string text;
  StringList name_list;
  std::vector<double> own_values;
  std::vector<double> constants;
};

struct OwnedImportances : weft_importances {
  explicit OwnedImportances(const Importances& found)
      : weft_importances{sizeof(weft_importances), found.columns.size()} {
    for (const ColumnImportance& column : found.columns) {
      names.add(column.column);
      means.push_back(column.importance);
      spreads.push_back(column.spread);
    }
    columns = names.data();
    importance = means.data();
    spread = spreads.data();
  }

  StringList names;
  std::vector<double> means;
  std::vector<double> spreads;
};

struct OwnedExplanation : weft_explanation {
  OwnedExplanation(const Explainer& explainer, const Source& source)
      : weft_explanation{sizeof(weft_explanation)},
        bases(explainer.base()),
        storage(explainer.explain(source)) {
    width = bases.size();
    column_count = explainer.columns().size();
    rows = storage.size() / (width * column_count);
    base = bases.data();
    shares = storage.data();
  }

  std::vector<double> bases;
  std::vector<double> storage;
};

}  // namespace

weft_status weft_decide(const weft_model* model, const weft_predictions* predictions, size_t target,
                        const char* thresholds, weft_labels** labels) {
  return hand_over(labels, "labels", [&] {
    const Model& own = not_null(model, "model")->model;
    const u64 width = not_null(predictions, "predictions")->width;
    require(width == own.prediction_width(), "the predictions are not this model's");
    require(target < own.schema().targets().size(), "the model has no target numbered {}", target);
    if (predictions->rows > 0) not_null(predictions->values, "predictions->values");
    const Decider decider(own.schema(), split_list(thresholds != nullptr ? thresholds : ""));
    std::vector<std::string> chosen;
    for (u64 row = 0; row < predictions->rows; ++row)
      chosen.push_back(decider.label(target, {predictions->values + row * width, width}));
    return std::make_unique<OwnedLabels>(std::move(chosen));
  });
}

void weft_labels_free(weft_labels* labels) { delete static_cast<OwnedLabels*>(labels); }

weft_status weft_evaluate_fully(const weft_model* model, const weft_data* data, const char* by,
                                const char* report, weft_evaluation** evaluation) {
  return hand_over(evaluation, "evaluation", [&] {
    return std::make_unique<OwnedEvaluation>(
        not_null(model, "model")
            ->model.evaluate(not_null(data, "data")->source(),
                             {by != nullptr ? by : "", report != nullptr ? report : ""}));
  });
}

void weft_evaluation_free(weft_evaluation* evaluation) {
  delete static_cast<OwnedEvaluation*>(evaluation);
}

weft_status weft_importance(const weft_model* model, const weft_data* data, uint64_t rows,
                            uint64_t repeats, uint64_t seed, weft_importances** importances) {
  return hand_over(importances, "importances", [&] {
    ImportanceOptions options{.seed = seed};
    if (rows > 0) options.rows = rows;
    if (repeats > 0) options.repeats = repeats;
    return std::make_unique<OwnedImportances>(
        importance(not_null(model, "model")->model, not_null(data, "data")->source(), options));
  });
}

void weft_importances_free(weft_importances* importances) {
  delete static_cast<OwnedImportances*>(importances);
}

weft_status weft_explain(const weft_model* model, const weft_data* data,
                         const weft_data* background, uint64_t evaluations,
                         weft_explanation** explanation) {
  return hand_over(explanation, "explanation", [&] {
    ExplainOptions options;
    if (background != nullptr) options.background = background->source();
    if (evaluations > 0) options.evaluations = evaluations;
    return std::make_unique<OwnedExplanation>(Explainer(not_null(model, "model")->model, options),
                                              not_null(data, "data")->source());
  });
}

void weft_explanation_free(weft_explanation* explanation) {
  delete static_cast<OwnedExplanation*>(explanation);
}
