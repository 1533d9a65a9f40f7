#pragma once

#include <vector>

#include "weft/ops/conformance/conformance.h"

namespace weft {

/// Short runs on the device beside the same on the CPU. Between them they have every architecture,
/// loss and optimizer. A result's error is the largest difference in a loss or a weight.
std::vector<Check> training_checks();

}  // namespace weft
