#pragma once

#include <string>

#include "weft/ops/conformance/conformance.h"
#include "weft/runtime/device.h"

namespace weft {

/// Has the device plan some batches of random rows, the last and short one of an epoch among them,
/// and says where its words first differ from the host's. Empty if they are the same. The seed
/// chooses the tables, the fields and whether rows have weights or id dropout.
std::string first_plan_difference(Device& device, u64 seed, u64 rows, u64 batch_size);

constexpr const char* kPlanningCheck = "planning batches";
CheckResult check_planning(Device& device);

}  // namespace weft
