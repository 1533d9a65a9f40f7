#pragma once

#include <string>
#include <vector>
#include "weft/bench/runner.h"

namespace weft::bench {

/// Runs the self-test on the devices of `backends`, as choose_devices() takes them, and then the
/// plan on those that pass. The others get results with no time.
ResultFile test_and_run(const Plan& plan, const std::vector<std::string>& backends,
                        const RunHooks& hooks);

}  // namespace weft::bench
