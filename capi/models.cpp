#include <cmath>

#include "weft/capi/handles.h"
#include "weft/models/embeddings.h"
#include "weft/models/explain.h"
#include "weft/models/onnx.h"
#include "weft/models/outputs.h"
#include "weft/models/tuning/option_values.h"
#include "weft/support/text.h"

using namespace weft;
using namespace weft::capi;

weft_metrics weft::capi::metrics_for_c(const Metrics& metrics) {
  return {.struct_size = sizeof(weft_metrics),
          .rows = metrics.rows,
          .auc = metrics.auc.value_or(NAN),
          .log_loss = metrics.log_loss.value_or(NAN),
          .accuracy = metrics.accuracy.value_or(NAN),
          .rmse = metrics.rmse.value_or(NAN),
          .mae = metrics.mae.value_or(NAN),
          .pr_auc = metrics.pr_auc.value_or(NAN),
          .loss = metrics.mean_loss()};
}

weft_embeddings weft::capi::embeddings_for_c(Vectors vectors, Storage& storage) {
  return {.rows = vectors.ids.size(),
          .width = vectors.width,
          .ids = storage.keep(std::move(vectors.ids)),
          .values = storage.keep(std::move(vectors.values))};
}

std::vector<double> weft_model::predict(const weft_data& data) const {
  if (const auto cells = data.lone_row(columns)) {
    if (auto values = rows.predict(*cells)) return std::move(*values);
  }
  return model.predict(data.source());
}

weft_model::weft_model(Model trained) : model(std::move(trained)) {
  const Schema& schema = model.schema();
  std::vector<const weft_target_info*> targets;
  std::size_t values = 0;
  for (const Target& target : schema.targets()) {
    targets.push_back(storage.keep(std::vector<weft_target_info>{
        {sizeof(weft_target_info), target.name.c_str(), name_of(target.task).c_str(), values,
         target.predictions(), target.classes.size(), storage.keep(target.classes)}}));
    values += target.predictions();
  }
  info = {.struct_size = sizeof(weft_model_info),
          .target = targets[0]->name,
          .class_count = targets[0]->class_count,
          .classes = targets[0]->classes,
          .column_count = columns.size(),
          .columns = storage.keep(columns),
          .json = storage.keep(to_json(model.description())),
          .target_count = targets.size(),
          .targets = storage.keep(targets),
          .value_count = values,
          .value_names = storage.keep(prediction_names(schema))};
}

weft_status weft_model_load(const char* path, const weft_device* device, weft_model** model) {
  return hand_over(model, "model", [&] {
    return std::make_unique<weft_model>(
        Model::load(not_null(path, "path"), device_or_null(device)));
  });
}

weft_status weft_model_save(const weft_model* model, const char* path) {
  return guarded([&] { model_in(model).save(not_null(path, "path")); });
}

weft_status weft_model_quantize(const weft_model* model, const char* type, weft_model** smaller) {
  return hand_over(smaller, "smaller", [&] {
    return std::make_unique<weft_model>(
        model_in(model).quantized(parse_quantized("type", not_null(type, "type"))));
  });
}

weft_status weft_model_export_onnx(const weft_model* model, const char* path) {
  return guarded([&] { export_onnx(model_in(model), not_null(path, "path")); });
}

const weft_model_info* weft_model_get_info(const weft_model* model) {
  return model != nullptr ? &model->info : nullptr;
}

void weft_model_free(weft_model* model) { delete model; }

weft_status weft_predict(const weft_model* model, const weft_data* data,
                         weft_predictions** predictions) {
  return hand_over_result(predictions, "predictions", [&](Storage& storage) {
    std::vector<double> values = not_null(model, "model")->predict(*not_null(data, "data"));
    const u64 width = model->model.prediction_width();
    return weft_predictions{
        .rows = values.size() / width, .width = width, .values = storage.keep(std::move(values))};
  });
}

weft_status weft_decide(const weft_model* model, const weft_predictions* predictions, size_t target,
                        const char* thresholds, weft_labels** labels) {
  return hand_over_result(labels, "labels", [&](Storage& storage) {
    const Model& own = model_in(model);
    const u64 width = not_null(predictions, "predictions")->width;
    require(width == own.prediction_width(), "the predictions are not this model's");
    require(target < own.schema().targets().size(), "the model has no target numbered {}", target);
    if (predictions->rows > 0) not_null(predictions->values, "predictions->values");
    const Decider decider(own.schema(), split_list(or_empty(thresholds)));
    std::vector<std::string> chosen;
    chosen.reserve(predictions->rows);
    for (u64 row = 0; row < predictions->rows; ++row)
      chosen.push_back(decider.label(target, {predictions->values + row * width, width}));
    return weft_labels{.rows = chosen.size(), .labels = storage.keep(std::move(chosen))};
  });
}

weft_status weft_evaluate(const weft_model* model, const weft_data* data, weft_metrics* metrics) {
  constexpr std::size_t kFirstSize = offsetof(weft_metrics, mae) + sizeof(weft_metrics::mae);
  return guarded([&] {
    const std::size_t size = shared_size(*not_null(metrics, "metrics"), kFirstSize, "metrics");
    weft_metrics found =
        metrics_for_c(model_in(model).evaluate(not_null(data, "data")->source()).metrics);
    found.struct_size = size;
    std::memcpy(metrics, &found, size);
  });
}

weft_status weft_evaluate_fully(const weft_model* model, const weft_data* data, const char* by,
                                const char* report, weft_evaluation** evaluation) {
  return hand_over_result(evaluation, "evaluation", [&](Storage& storage) {
    const Evaluation found = model_in(model).evaluate(not_null(data, "data")->source(),
                                                      {or_empty(by), or_empty(report)});
    std::vector<std::string> names;
    std::vector<double> values;
    std::vector<double> baseline;
    for (const auto& [name, value] : found.metrics.named()) {
      names.push_back(name);
      values.push_back(value);
      baseline.push_back(found.baseline.find(name).value_or(NAN));
    }
    return weft_evaluation{.rows = found.metrics.rows,
                           .count = names.size(),
                           .names = storage.keep(names),
                           .values = storage.keep(values),
                           .baseline = storage.keep(baseline),
                           .json = storage.keep(to_json(found))};
  });
}

weft_status weft_importance(const weft_model* model, const weft_data* data, uint64_t rows,
                            uint64_t repeats, uint64_t seed, weft_importances** importances) {
  return hand_over_result(importances, "importances", [&](Storage& storage) {
    ImportanceOptions options{.seed = seed};
    if (rows > 0) options.rows = rows;
    if (repeats > 0) options.repeats = repeats;
    const Importances found =
        importance(model_in(model), not_null(data, "data")->source(), options);
    const auto each = [&]<class Value>(Value ColumnImportance::*member) {
      std::vector<Value> values(found.columns.size());
      std::ranges::transform(found.columns, values.begin(), member);
      return storage.keep(std::move(values));
    };
    return weft_importances{.count = found.columns.size(),
                            .columns = each(&ColumnImportance::column),
                            .importance = each(&ColumnImportance::importance),
                            .spread = each(&ColumnImportance::spread)};
  });
}

weft_status weft_explain(const weft_model* model, const weft_data* data,
                         const weft_data* background, uint64_t evaluations,
                         weft_explanation** explanation) {
  return hand_over_result(explanation, "explanation", [&](Storage& storage) {
    ExplainOptions options;
    if (background != nullptr) options.background = background->source();
    if (evaluations > 0) options.evaluations = evaluations;
    const Explainer explainer(model_in(model), options);
    std::vector<double> shares = explainer.explain(not_null(data, "data")->source());
    const u64 width = explainer.base().size();
    const u64 columns = explainer.columns().size();
    return weft_explanation{.rows = shares.size() / (width * columns),
                            .width = width,
                            .column_count = columns,
                            .base = storage.keep(explainer.base()),
                            .shares = storage.keep(std::move(shares))};
  });
}

weft_status weft_model_embeddings(const weft_model* model, const char* column,
                                  weft_embeddings** embeddings) {
  return hand_over_result(embeddings, "embeddings", [&](Storage& storage) {
    return embeddings_for_c(embeddings_of(model_in(model), not_null(column, "column")), storage);
  });
}

void weft_predictions_free(weft_predictions* predictions) { free_result(predictions); }
void weft_labels_free(weft_labels* labels) { free_result(labels); }
void weft_evaluation_free(weft_evaluation* evaluation) { free_result(evaluation); }
void weft_importances_free(weft_importances* importances) { free_result(importances); }
void weft_explanation_free(weft_explanation* explanation) { free_result(explanation); }
void weft_embeddings_free(weft_embeddings* embeddings) { free_result(embeddings); }
