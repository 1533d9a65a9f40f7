#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "weft/cli/commands.h"
#include "weft/cli/option_flags.h"
#include "weft/cli/terminal.h"
#include "weft/models/selftest/selftest.h"
#include "weft/models/tuning/settings.h"
#include "weft/runtime/registry.h"
#include "weft/support/fail.h"

namespace weft::cli {
namespace {

/// One entry to a line.
std::string json_lines(const std::vector<std::string>& entries) {
  return entries.empty() ? "[]" : fmt::format("[\n  {}\n]", fmt::join(entries, ",\n  "));
}

std::string absence_json(const BackendReport& backend) {
  return fmt::format(R"({{"backend": "{}", "reason": {}, "remedy": {}}})", backend.name,
                     json_string(backend.reason), json_string(backend.remedy));
}

std::vector<std::string_view> precision_names(const DeviceInfo& device) {
  std::vector<std::string_view> names;
  names.reserve(device.precisions.size());
  for (const Precision precision : device.precisions) names.push_back(to_string(precision));
  return names;
}

std::string device_json(const DeviceInfo& device) {
  return fmt::format(
      R"({{"id": "{}", "backend": "{}", "index": {}, "name": {}, "gpu": {}, "memory_bytes": {}, )"
      R"("compute_units": {}, "driver": {}, "libraries": {}, "gemm": {}, "precisions": ["{}"]}})",
      device.id(), device.backend, device.index, json_string(device.name), device.is_gpu,
      device.memory_bytes, device.compute_units, json_string(device.driver),
      json_string(device.libraries), json_string(device.gemm),
      fmt::join(precision_names(device), "\", \""));
}

std::string device_text(const DeviceInfo& device) {
  return fmt::format(
      "{:<10}{}, {}, {} compute units\n{:<10}driver: {}\n{:<10}libraries: {}\n{:<10}matrix "
      "products: {} ({})\n",
      device.id(), device.name, format_bytes(device.memory_bytes), device.compute_units, "",
      device.driver, "", device.libraries, "", device.gemm,
      fmt::join(precision_names(device), ", "));
}

int run_devices(const Arguments& arguments) {
  std::vector<std::string> devices;
  std::vector<std::string> absent;
  std::string text;
  for (const BackendReport& backend : list_backends()) {
    for (const DeviceInfo& device : backend.devices) {
      devices.push_back(device_json(device));
      text += device_text(device);
    }
    if (!backend.devices.empty()) continue;
    absent.push_back(absence_json(backend));
    text += fmt::format("{:<10}absent: {}\n{:<10}remedy: {}\n", backend.name, backend.reason, "",
                        backend.remedy);
  }
  const std::string chosen = open_device()->info().id();
  if (arguments.has("json")) {
    print(fmt::format("{{\"devices\": {}, \"absent\": {}, \"chosen\": \"{}\"}}\n",
                      json_lines(devices), json_lines(absent), chosen));
  } else {
    print(fmt::format("{}\nWeft will use {}; WEFT_BACKEND chooses another.\n", text, chosen));
  }
  return 0;
}

std::string check_json(const CheckResult& check) {
  return fmt::format(R"({{"name": {}, "passed": {}, "error": {}, "detail": {}}})",
                     json_string(check.name), check.passed,
                     std::isfinite(check.error) ? fmt::format("{}", check.error) : "null",
                     json_string(check.detail));
}

/// A device that cannot be opened fails, and the others are still tested.
std::vector<CheckResult> test_device(const std::string& id, const DeviceOptions& options) {
  try {
    return run_selftest(*open_device(id, options));
  } catch (const Error& error) {
    return {{"open the device", false, 0, error.what()}};
  }
}

int run_selftest_command(const Arguments& arguments) {
  const TrainOptions options = apply_option_flags(arguments);
  const bool json = arguments.has("json");
  const char* const named = std::getenv("WEFT_BACKEND");
  std::vector<DeviceInfo> devices;
  std::vector<std::string> skipped;
  if (!options.backend.empty() || (named != nullptr && *named != 0)) {
    devices.push_back(open_device(options.backend, device_options(options))->info());
  } else {
    for (const BackendReport& backend : list_backends()) {
      devices.insert(devices.end(), backend.devices.begin(), backend.devices.end());
      if (!backend.devices.empty()) continue;
      skipped.push_back(absence_json(backend));
      if (!json) print(fmt::format("{}: skipped: {}\n", backend.name, backend.reason));
    }
  }

  bool all_passed = true;
  std::vector<std::string> tested;
  for (const DeviceInfo& device : devices) {
    const std::vector<CheckResult> checks = test_device(device.id(), device_options(options));
    const auto failed = std::ranges::count(checks, false, &CheckResult::passed);
    all_passed = all_passed && failed == 0;
    std::vector<std::string> entries;
    for (const CheckResult& check : checks) {
      entries.push_back(check_json(check));
      if (!json && !check.passed)
        print(fmt::format("{}: FAILED {}: {}\n", device.id(), check.name, check.detail));
    }
    tested.push_back(fmt::format(R"({{"id": "{}", "name": {}, "passed": {}, "checks": {}}})",
                                 device.id(), json_string(device.name), failed == 0,
                                 json_lines(entries)));
    if (!json)
      print(fmt::format("{} ({}): {} passed, {} failed\n", device.id(), device.name,
                        checks.size() - failed, failed));
    flush_output();
  }
  if (json)
    print(fmt::format("{{\"passed\": {}, \"devices\": {}, \"skipped\": {}}}\n", all_passed,
                      json_lines(tested), json_lines(skipped)));
  return all_passed ? 0 : 1;
}

}  // namespace

Command devices_command() {
  return {"devices",
          "List the devices, and say why a backend is absent",
          {{"json", Takes::nothing, "", "Print JSON"}},
          run_devices};
}

Command selftest_command() {
  std::vector<Flag> flags{{"json", Takes::nothing, "", "Print JSON"}};
  add_option_flags(flags, {"backend", "threads", "precision"});
  return {"selftest", "Check every op and a short training run on each device", flags,
          run_selftest_command};
}

}  // namespace weft::cli
