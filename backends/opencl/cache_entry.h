#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace weft::opencl {

/// A built program or a measurement, on disk. The cache only saves time, so none of its failures is
/// an error.
class CacheEntry {
 public:
  /// `recipe` holds all that the content depends on.
  explicit CacheEntry(std::string_view recipe);

  /// Empty if there is none, or it is damaged.
  std::string load() const;
  void store(std::string_view content) const;

 private:
  std::filesystem::path path_;  ///< Empty if the user has no cache folder.
};

}  // namespace weft::opencl
