#pragma once

#include "weft/capi/boundary.h"
#include "weft/models/inference/row_predictor.h"
#include "weft/models/recommender.h"
#include "weft/models/train.h"

struct weft_device {
  std::shared_ptr<weft::Device> device;
  std::string id;
  weft_device_info info;
};

struct weft_data {
  std::vector<std::string> paths;
  std::shared_ptr<std::vector<weft::FrameColumn>> frame;
  std::vector<std::pair<std::string, std::string>> settings;

  /// Its own settings go over those of `options`.
  weft::Source source(weft::TrainOptions options = {}) const;
  /// The cells of these columns, if it is just one row in memory and needs no reader.
  std::optional<std::vector<std::string>> lone_row(const std::vector<std::string>& columns) const;
};

struct weft_options {
  weft::TrainOptions options;
};

struct weft_model {
  explicit weft_model(weft::Model trained);

  std::vector<double> predict(const weft_data& data) const;

  weft::Model model;
  std::vector<std::string> columns = model.schema().needed_columns();
  weft::RowPredictor rows{model, {}};
  weft::capi::Storage storage;
  weft_model_info info{};
};

struct weft_recommender {
  explicit weft_recommender(weft::Recommender trained) : model(std::move(trained)) {}

  weft::Recommender model;
  std::string json = model.to_json();
};

namespace weft::capi {

inline std::shared_ptr<Device> device_or_null(const weft_device* device) {
  return device != nullptr ? device->device : nullptr;
}

inline const Model& model_in(const weft_model* handle) { return not_null(handle, "model")->model; }
inline const Recommender& model_in(const weft_recommender* handle) {
  return not_null(handle, "recommender")->model;
}

weft_metrics metrics_for_c(const Metrics& metrics);
weft_embeddings embeddings_for_c(Vectors vectors, Storage& storage);

}  // namespace weft::capi
