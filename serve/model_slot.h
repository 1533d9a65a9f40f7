#pragma once

#include <mutex>

#include "weft/serve/servable.h"
#include "weft/support/file_watch.h"

namespace weft::serve {

/// The latest good model of one file. Requests keep the one that they began with.
class ModelSlot {
 public:
  /// The options must outlive it.
  ModelSlot(std::string path, const ServeOptions& options);

  const std::string& name() const { return name_; }
  std::shared_ptr<const Servable> model() const;
  /// Loads the file if it has changed, and says whether it had. After an error the old model stays,
  /// and the next try waits for the next change. For one thread at a time.
  bool refresh();

 private:
  std::string path_;
  std::string name_;
  const ServeOptions& options_;
  std::array<std::optional<FileStamp>, 2> stamps_;  ///< Of the model, and of its items' columns.
  mutable std::mutex mutex_;
  std::shared_ptr<const Servable> model_;
};

}  // namespace weft::serve
