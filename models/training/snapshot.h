#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "weft/models/weights.h"
#include "weft/support/file.h"

namespace weft {

/// A copy of some matrices. It stays on a GPU that has room. Elsewhere a large one lies in a
/// nameless file, so that keeping the best weights costs disk space and no memory, if the disk
/// has that space.
class Snapshot {
 public:
  /// The file goes in `directory`, or in the system's temporary one if that is empty.
  Snapshot(Device& device, u64 elements, const std::string& directory);

  void take(const std::vector<NamedMatrix>& matrices);
  void restore(const std::vector<NamedMatrix>& matrices) const;

  u64 size() const { return size_; }
  void read(u64 first, std::span<float> values) const;
  void write(u64 first, std::span<const float> values);

 private:
  void for_parts(const std::vector<NamedMatrix>& matrices,
                 FunctionRef<void(const Tensor& part, const Tensor& kept)> visit) const;

  Device& device_;
  u64 size_;
  Tensor on_device_;
  std::vector<float> memory_;
  std::optional<File> file_;
};

}  // namespace weft
