#pragma once

#include <optional>
#include <span>
#include <string>

#include "weft/data/read/rows.h"
#include "weft/support/pages.h"

namespace weft {

/// One file of encoded rows in LoadOptions::cache_directory. Its name comes from the paths and the
/// options, and it records a hash of every byte of the input, so that a stale one is replaced.
class EncodedCache {
 public:
  /// `validation` may be null. The inputs must have had keep_streams().
  EncodedCache(const Input& input, const Input* validation, const LoadOptions& options);

  const std::string& path() const { return path_; }

  /// The rows, if the file is there, whole, and was made from the same input. They are copied to
  /// `store`, since nothing could keep the ids in range if a mapped file were written into.
  std::optional<TrainingData> load(const std::shared_ptr<PageStore>& store) const;
  /// Throws if the input has changed since this object was made.
  void save(const TrainingData& data) const;

 private:
  u64 hash_inputs() const;

  std::vector<const Input*> inputs_;
  u64 input_hash_;
  std::string path_;
};

}  // namespace weft
