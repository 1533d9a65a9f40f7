#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "weft/models/weights.h"
#include "weft/support/file.h"

namespace weft {

/// A copy of some matrices, off the device. A large one lies in a nameless file, so that keeping
/// the best weights costs disk space and no memory.
class Snapshot {
 public:
  /// The file goes in `directory`, or in the system's temporary one if that is empty.
  Snapshot(u64 elements, const std::string& directory);

  void take(Device& device, const std::vector<NamedMatrix>& matrices);
  void restore(Device& device, const std::vector<NamedMatrix>& matrices) const;

  u64 size() const { return size_; }
  void read(u64 first, std::span<float> values) const;
  void write(u64 first, std::span<const float> values);

 private:
  u64 size_;
  std::vector<float> memory_;
  std::optional<File> file_;
};

}  // namespace weft
