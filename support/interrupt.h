#pragma once

#include <utility>

#include "weft/support/fail.h"

namespace weft {

/// While it lives, the long loops of this thread ask `may_go_on`, which must outlive it.
class InterruptScope {
 public:
  explicit InterruptScope(FunctionRef<bool()> may_go_on)
      : may_go_on_(may_go_on), outer_(std::exchange(innermost, this)) {}
  ~InterruptScope() { innermost = outer_; }
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;

  /// Throws ErrorCode::cancelled if the caller has had enough. Call it between pieces of work.
  static void check() {
    if (innermost != nullptr && !innermost->may_go_on_())
      fail(ErrorCode::cancelled, "the work was stopped");
  }

 private:
  static inline thread_local const InterruptScope* innermost = nullptr;

  FunctionRef<bool()> may_go_on_;
  const InterruptScope* outer_;
};

}  // namespace weft
