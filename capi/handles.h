#pragma once

#include <deque>
#include <string>
#include <vector>

#include "weft/capi/boundary.h"
#include "weft/models/model.h"
#include "weft/models/train.h"
#include "weft/models/vector_files.h"

namespace weft::capi {

/// Strings, with the array of pointers to them that C wants.
class StringList {
 public:
  explicit StringList(std::vector<std::string> texts = {}) {
    for (std::string& text : texts) add(std::move(text));
  }
  StringList(const StringList&) = delete;
  StringList& operator=(const StringList&) = delete;

  void add(std::string text) { pointers_.push_back(texts_.emplace_back(std::move(text)).c_str()); }
  std::size_t size() const { return pointers_.size(); }
  const char* const* data() const { return pointers_.data(); }

 private:
  std::deque<std::string> texts_;
  std::vector<const char*> pointers_;
};

/// What C is told of a schema's targets. The schema must outlive it.
class TargetList {
 public:
  explicit TargetList(const Schema& schema);

  std::size_t size() const { return pointers_.size(); }
  const weft_target_info* const* data() const { return pointers_.data(); }

 private:
  std::deque<StringList> classes_;
  std::deque<weft_target_info> infos_;
  std::vector<const weft_target_info*> pointers_;
};

struct OwnedEmbeddings : weft_embeddings {
  explicit OwnedEmbeddings(Vectors vectors)
      : weft_embeddings{sizeof(weft_embeddings), vectors.ids.size(), vectors.width},
        names(std::move(vectors.ids)),
        storage(std::move(vectors.values)) {
    ids = names.data();
    values = storage.data();
  }

  StringList names;
  std::vector<float> storage;
};

TrainHooks hooks_of(const weft_callbacks* given);
weft_metrics metrics_for_c(const Metrics& metrics);

}  // namespace weft::capi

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
};

struct weft_options {
  weft::TrainOptions options;
};

struct weft_model {
  explicit weft_model(weft::Model trained);

  weft::Model model;
  weft::capi::StringList classes;
  weft::capi::StringList columns;
  weft::capi::TargetList targets;
  weft::capi::StringList value_names;
  std::string json;
  weft_model_info info;
};
