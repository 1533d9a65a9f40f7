#pragma once

#include <functional>
#include <map>

#include "weft/runtime/device.h"

namespace weft {

/// Work that recurs, replayed as a graph where the device has them.
class Recordings {
 public:
  explicit Recordings(Device& device) : device_(device) {}

  /// Queues `work`, which must be the same whenever `key` is. The first time it runs as it is, so
  /// that it may upload what it needs and so that work that never recurs costs no recording.
  template <class Work>
  void run(u64 key, const Work& work) {
    if (device_.host() != nullptr || device_.profiler() != nullptr) return work();
    const auto [entry, is_new] = recorded_.try_emplace(key);
    if (is_new) return work();
    if (!entry->second) entry->second = device_.record(work);
    entry->second();
  }

 private:
  Device& device_;
  std::map<u64, std::function<void()>> recorded_;
};

}  // namespace weft
