#pragma once

#include "weft/runtime/device.h"

namespace weft {

/// A Device is also one of these if it can run several launches of a kernel as one.
class WEFT_API LaunchSharing {
 public:
  struct Launch {
    u64 groups = 0;
    std::span<const Argument> arguments;
  };

  virtual ~LaunchSharing() = default;

  /// Queues launches that touch none of each other's results. Each gives the bits that it would
  /// give alone.
  virtual void enqueue_together(const Kernel& kernel, u32 group_size,
                                std::span<const Launch> launches) = 0;
};

}  // namespace weft
