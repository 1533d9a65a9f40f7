#pragma once

#include <vector>

#include "weft/ops/conformance/conformance.h"

namespace weft {

/// Checks every op on a device against the double-precision reference, and then that a short
/// training run lowers its loss and follows a run of the other CPU kernels.
std::vector<CheckResult> run_selftest(Device& device);

}  // namespace weft
