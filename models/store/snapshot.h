#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "weft/models/weights.h"
#include "weft/support/file.h"

namespace weft {

/// A copy of a network's matrices. It stays on a GPU that has room. Elsewhere a large one lies in a
/// nameless file, so that keeping the best weights costs disk space and no memory, if the disk
/// has that space.
class Snapshot {
 public:
  /// The file goes in `directory`, or in the system's temporary one if that is empty.
  Snapshot(Device& device, const Network& network, const std::string& directory);

  void take(const std::vector<NamedMatrix>& matrices);
  void restore(const std::vector<NamedMatrix>& matrices) const;

  u64 size() const { return size_; }
  void read(u64 first, std::span<float> values) const;
  void write(u64 first, std::span<const float> values);

 private:
  /// Calls visit(matrix, the first element in it, the values there) for a run of `on_device_`.
  template <class Float, class Visit>
  void for_kept(u64 first, std::span<Float> values, const Visit& visit) const;

  Device& device_;
  u64 size_;
  std::vector<NamedMatrix> on_device_;
  std::vector<float> memory_;
  std::optional<File> file_;
};

}  // namespace weft
