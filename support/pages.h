#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "weft/support/file.h"
#include "weft/support/machine.h"

namespace weft {

/// Zeroed arrays that live as long as the store: in memory up to a budget, and beyond it in a
/// temporary file that the system pages in and out. Many threads may use it at once.
class PageStore {
 public:
  explicit PageStore(u64 memory_budget = ~u64{0}, std::string directory = "")
      : memory_budget_(memory_budget), directory_(std::move(directory)) {}
  ~PageStore();

  template <class T>
  std::span<T> allocate(u64 count) {
    return {static_cast<T*>(allocate_bytes(count * sizeof(T))), count};
  }

  /// Gives one allocation's pages back to the system at once, as free() would not.
  void release(std::span<const std::byte> allocation) const;

  bool spilled() const { return file_.has_value(); }

 private:
  void* allocate_bytes(u64 bytes);
  std::span<std::byte> map_segment(u64 bytes);

  u64 memory_budget_;
  std::string directory_;
  std::mutex mutex_;
  std::vector<std::span<std::byte>> segments_;
  std::span<std::byte> unused_;
  std::optional<File> file_;
  u64 memory_bytes_ = 0;
  u64 file_bytes_ = 0;
};

}  // namespace weft
