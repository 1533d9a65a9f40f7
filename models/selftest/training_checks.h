#pragma once

#include <vector>

#include "weft/ops/conformance/conformance.h"

namespace weft {

/// The one check that uses a device's partners.
inline constexpr const char* kSeveralDevicesCheck = "steps on several devices";

/// Short runs on the device beside the same on the CPU. Between them they have every architecture,
/// loss and optimizer. A result's error is the largest difference in a loss or a weight.
std::vector<Check> training_checks();

}  // namespace weft
