#pragma once

#include <algorithm>
#include <memory>

#include "weft/runtime/base.h"

namespace weft {

/// A share of the process's one thread pool. Many threads may use it at once.
class Threads {
 public:
  virtual ~Threads() = default;

  virtual u32 count() const = 0;
  /// How many would share a loop that this thread started now. Inside a shared loop it is one.
  virtual u32 at_hand() const { return count(); }

  /// Runs task(0) … task(tasks - 1) in any order, with denormals flushed, and waits for them.
  /// A thread starts on the same run of indices in each call, which keeps its data in its cache.
  /// If tasks throw, one of the exceptions is rethrown.
  virtual void run(u64 tasks, FunctionRef<void(u64)> task) = 0;

  /// Covers [0, size) with ranges of `grain` items. They do not depend on the thread count.
  void run_ranges(u64 size, u64 grain, FunctionRef<void(u64 begin, u64 end)> range) {
    run(ceil_div(size, grain),
        [&](u64 task) { range(task * grain, std::min(size, (task + 1) * grain)); });
  }
};

/// `count` threads, or one for each core this process may use if it is 0.
WEFT_API std::shared_ptr<Threads> make_threads(u32 count = 0);

}  // namespace weft
