#include "weft/models/selftest/checks.h"

#include <algorithm>

#include "weft/models/selftest/plan_check.h"
#include "weft/models/selftest/training_checks.h"
#include "weft/models/shuffle.h"
#include "weft/runtime/registry.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

CheckResult check_planning(Device& device, const std::string& name) {
  CheckResult result{name, false, 0, ""};
  try {
    // The CPU's tuned kernels take the host's plans, so there this checks the dialect's planner.
    const auto portable =
        device.host() != nullptr ? open_device("cpu", {.portable_kernels = true}) : nullptr;
    for (u64 seed = 1; seed <= 6 && result.detail.empty(); ++seed) {
      const u64 batch_size = (u64{1} << 2 * seed) + 3;
      result.detail = first_plan_difference(portable ? *portable : device, seed, 4 * batch_size + 2,
                                            batch_size);
    }
    // Past one window of the shuffle, and with many samples for each work-item.
    if (result.detail.empty()) {
      result.detail =
          first_plan_difference(portable ? *portable : device, 13,
                                Shuffle::kWindowRows + 3 * Shuffle::kBlockRows + 77, 9001);
    }
    result.passed = result.detail.empty();
  } catch (const Error& error) {
    result.detail = error.what();
  }
  return result;
}

}  // namespace

std::vector<Check> selftest_checks() {
  std::vector<Check> checks = conformance_checks();
  const std::string planning = "planning batches";
  checks.push_back({planning, [=](Device& device) { return check_planning(device, planning); }});
  std::ranges::move(training_checks(), std::back_inserter(checks));
  return checks;
}

}  // namespace weft
