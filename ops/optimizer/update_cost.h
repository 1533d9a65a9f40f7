#pragma once

#include "weft/ops/optimizer/optimizer.h"

namespace weft {

/// The arithmetic of one weight's update, for the profiler.
constexpr u64 update_flops(OptimizerKind kind) { return 5 + 5 * state_count(kind); }

}  // namespace weft
