#pragma once

#include <optional>
#include <span>
#include <string>

#include "weft/data/read/rows.h"

namespace weft {

/// One file of encoded rows in LoadOptions::cache_directory. Its name comes from the paths and the
/// options, and it records a hash of every byte of the input, so that a stale one is replaced.
class EncodedCache {
 public:
  /// `validation` may be null. The inputs must have had keep_streams().
  EncodedCache(const Input& input, const Input* validation, const LoadOptions& options);

  const std::string& path() const { return path_; }

  /// Maps the file, if it is there, whole, and was made from the same input.
  std::optional<TrainingData> load() const;
  /// Throws if the input has changed since this object was made.
  void save(const TrainingData& data) const;

 private:
  u64 hash_inputs() const;

  std::vector<const Input*> inputs_;
  u64 input_hash_;
  std::string path_;
};

}  // namespace weft
