#pragma once

#include <functional>
#include <string>
#include <vector>

#include "weft/runtime/device.h"

namespace weft {

struct ConformanceOptions {
  bool small = false;  ///< Sizes that a simulator can run.
  std::string only;    ///< Runs just the checks whose name contains this. It must match some.
};

struct CheckResult {
  std::string name;
  bool passed = false;
  double error = 0;    ///< The largest error, relative to the size of what was computed.
  std::string detail;  ///< The first thing that was wrong.
  u64 digest = 0;      ///< Of every bit that the device computed.
};

struct Check {
  std::string name;
  std::function<CheckResult(Device&)> run;
};

/// The checks of run_conformance(), to be run one by one.
std::vector<Check> conformance_checks(bool small = false);

/// Those whose name contains `part`. It must match some.
std::vector<Check> checks_named(std::vector<Check> checks, const std::string& part);

/// Checks every op on `device` against plain double-precision references. A check that throws has
/// failed, and the others still run.
std::vector<CheckResult> run_conformance(Device& device, const ConformanceOptions& options = {});

}  // namespace weft
