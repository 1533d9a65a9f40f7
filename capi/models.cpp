#include <limits>

#include "weft/capi/handles.h"
#include "weft/models/embeddings.h"
#include "weft/models/onnx.h"
#include "weft/models/outputs.h"
#include "weft/models/tuning/option_values.h"

using namespace weft;
using namespace weft::capi;

namespace {

struct OwnedPredictions : weft_predictions {
  std::vector<double> storage;
};

}  // namespace

weft_metrics weft::capi::metrics_for_c(const Metrics& metrics) {
  constexpr double kAbsent = std::numeric_limits<double>::quiet_NaN();
  return {.struct_size = sizeof(weft_metrics),
          .rows = metrics.rows,
          .auc = metrics.auc.value_or(kAbsent),
          .log_loss = metrics.log_loss.value_or(kAbsent),
          .accuracy = metrics.accuracy.value_or(kAbsent),
          .rmse = metrics.rmse.value_or(kAbsent),
          .mae = metrics.mae.value_or(kAbsent),
          .pr_auc = metrics.pr_auc.value_or(kAbsent),
          .loss = metrics.mean_loss()};
}

TargetList::TargetList(const Schema& schema) {
  std::size_t first = 0;
  for (const Target& target : schema.targets()) {
    const StringList& classes = classes_.emplace_back(target.classes);
    infos_.push_back({sizeof(weft_target_info), target.name.c_str(), name_of(target.task).c_str(),
                      first, target.predictions(), classes.size(), classes.data()});
    pointers_.push_back(&infos_.back());
    first += target.predictions();
  }
}

weft_model::weft_model(Model trained)
    : model(std::move(trained)),
      classes(model.schema().classes()),
      columns(model.schema().needed_columns()),
      targets(model.schema()),
      value_names(prediction_names(model.schema())),
      json(to_json(model.description())),
      info{.struct_size = sizeof(weft_model_info),
           .target = model.schema().target().c_str(),
           .class_count = classes.size(),
           .classes = classes.data(),
           .column_count = columns.size(),
           .columns = columns.data(),
           .json = json.c_str(),
           .target_count = targets.size(),
           .targets = targets.data(),
           .value_count = value_names.size(),
           .value_names = value_names.data()} {}

weft_status weft_model_load(const char* path, const weft_device* device, weft_model** model) {
  return hand_over(model, "model", [&] {
    return std::make_unique<weft_model>(
        Model::load(not_null(path, "path"), device != nullptr ? device->device : nullptr));
  });
}

weft_status weft_model_save(const weft_model* model, const char* path) {
  return guarded([&] { not_null(model, "model")->model.save(not_null(path, "path")); });
}

weft_status weft_model_quantize(const weft_model* model, const char* type, weft_model** smaller) {
  return hand_over(smaller, "smaller", [&] {
    return std::make_unique<weft_model>(
        not_null(model, "model")->model.quantized(parse_quantized("type", not_null(type, "type"))));
  });
}

weft_status weft_model_export_onnx(const weft_model* model, const char* path) {
  return guarded([&] { export_onnx(not_null(model, "model")->model, not_null(path, "path")); });
}

const weft_model_info* weft_model_get_info(const weft_model* model) {
  return model != nullptr ? &model->info : nullptr;
}

void weft_model_free(weft_model* model) { delete model; }

weft_status weft_predict(const weft_model* model, const weft_data* data,
                         weft_predictions** predictions) {
  return hand_over(predictions, "predictions", [&] {
    auto made = std::make_unique<OwnedPredictions>();
    made->storage = not_null(model, "model")->model.predict(not_null(data, "data")->source());
    made->struct_size = sizeof(weft_predictions);
    made->width = model->model.prediction_width();
    made->rows = made->storage.size() / made->width;
    made->values = made->storage.data();
    return made;
  });
}

void weft_predictions_free(weft_predictions* predictions) {
  delete static_cast<OwnedPredictions*>(predictions);
}

weft_status weft_evaluate(const weft_model* model, const weft_data* data, weft_metrics* metrics) {
  constexpr std::size_t kFirstSize = offsetof(weft_metrics, mae) + sizeof(weft_metrics::mae);
  return guarded([&] {
    const std::size_t size = shared_size(*not_null(metrics, "metrics"), kFirstSize, "metrics");
    weft_metrics found = metrics_for_c(
        not_null(model, "model")->model.evaluate(not_null(data, "data")->source()).metrics);
    found.struct_size = size;
    std::memcpy(metrics, &found, size);
  });
}

weft_status weft_model_embeddings(const weft_model* model, const char* column,
                                  weft_embeddings** embeddings) {
  return hand_over(embeddings, "embeddings", [&] {
    return std::make_unique<OwnedEmbeddings>(
        embeddings_of(not_null(model, "model")->model, not_null(column, "column")));
  });
}

void weft_embeddings_free(weft_embeddings* embeddings) {
  delete static_cast<OwnedEmbeddings*>(embeddings);
}
