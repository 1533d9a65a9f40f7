// The self-test runs in child processes, so that a driver that crashes or hangs fails one check,
// and the others still run.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "weft/ops/conformance/conformance.h"
#include "weft/runtime/registry.h"

namespace weft {

struct DeviceChecks {
  std::string id;  ///< Just the backend's name, if it failed to list its devices.
  std::string name;
  std::vector<CheckResult> checks;

  u64 failures() const;
};

struct SelftestOptions {
  DeviceOptions device;
  std::string only;      ///< Runs just the checks whose name contains this. It must match some.
  double timeout = 120;  ///< The seconds after which a check has hung.
  /// The `weft` command, or any whose `selftest` first calls serve_selftest().
  std::string program = "/proc/self/exe";

  /// Hears of each check before it runs.
  std::function<void(const std::string& device, const std::string& check)> starting =
      [](const std::string&, const std::string&) {};
  std::function<void(const DeviceChecks&)> finished = [](const DeviceChecks&) {};
  /// Asked between checks. If it says so, the self-test throws `cancelled`.
  std::function<bool()> interrupted = [] { return false; };
};

struct SelftestReport {
  std::vector<DeviceChecks> devices;
  std::vector<BackendReport> skipped;  ///< The backends that have no device.
};

/// Tests the device that open_device(choice) gives. One that is not there is an error.
DeviceChecks selftest_device(const std::string& choice, const SelftestOptions& options = {});

/// Tests every device of every backend, and then each backend's devices together.
SelftestReport selftest_all(const SelftestOptions& options = {});

/// If one of those two started this process, does its job and returns true.
bool serve_selftest();

}  // namespace weft
