#pragma once

#include "weft/ops/conformance/conformance.h"

namespace weft {

/// Every op against the double-precision reference, and then that a short training run lowers its
/// loss and follows a run of the other CPU kernels.
std::vector<Check> selftest_checks();

}  // namespace weft
