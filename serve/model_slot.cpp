#include "weft/serve/model_slot.h"

#include <filesystem>

#include "weft/models/ranking/ranking_file.h"
#include "weft/support/fail.h"

namespace weft::serve {
namespace {

std::shared_ptr<const Servable> load_servable(const std::string& path,
                                              const ServeOptions& options) {
  std::shared_ptr<const Servable> model;
  if (is_ranking_file(path)) {
    const Recommender loaded = Recommender::load(path, options.device);
    model = serve_recommender(options.items.empty() ? loaded
                                                    : loaded.with_item_columns({{options.items}}));
  } else {
    model = serve_model(Model::load(path, options.device), options);
  }
  // An empty row, so that no request waits for kernels to be built or finds that they cannot be.
  Call call{.rows = 1, .cells = std::vector(model->inputs.size(), Cell{Cell::Kind::null})};
  model->prepare(call);
  model->run(std::array{&call});
  return model;
}

}  // namespace

ModelSlot::ModelSlot(std::string path, const ServeOptions& options)
    : path_(std::move(path)), name_(std::filesystem::path(path_).stem()), options_(options) {
  refresh();
}

std::shared_ptr<const Servable> ModelSlot::model() const {
  const std::lock_guard lock(mutex_);
  return model_;
}

bool ModelSlot::refresh() {
  const bool reads_items = !model_ || model_->recommender() != nullptr;
  const std::array stamps{FileStamp::of(path_), FileStamp::of(options_.items)};
  if (model_ && stamps[0] == stamps_[0] && (stamps[1] == stamps_[1] || !reads_items)) return false;
  stamps_ = stamps;
  std::shared_ptr<const Servable> fresh = load_servable(path_, options_);
  require(!model_ || reads_items == (fresh->recommender() != nullptr),
          "a recommender and a model of rows cannot replace each other");
  const std::lock_guard lock(mutex_);
  model_.swap(fresh);
  return true;
}

}  // namespace weft::serve
