#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "weft/cli/commands.h"
#include "weft/cli/option_flags.h"
#include "weft/cli/terminal.h"
#include "weft/models/selftest/selftest.h"
#include "weft/models/tuning/settings.h"
#include "weft/runtime/registry.h"
#include "weft/support/fail.h"
#include "weft/support/json.h"

namespace weft::cli {
namespace {

using DeviceJson = nlohmann::ordered_json;

DeviceJson absence_json(const BackendReport& backend) {
  return {{"backend", backend.name}, {"reason", backend.reason}, {"remedy", backend.remedy}};
}

std::vector<std::string_view> precision_names(const DeviceInfo& device) {
  std::vector<std::string_view> names;
  names.reserve(device.precisions.size());
  for (const Precision precision : device.precisions) names.push_back(to_string(precision));
  return names;
}

DeviceJson device_json(const DeviceInfo& device) {
  return {{"id", device.id()},
          {"backend", device.backend},
          {"index", device.index},
          {"name", device.name},
          {"gpu", device.is_gpu},
          {"memory_bytes", device.memory_bytes},
          {"compute_units", device.compute_units},
          {"driver", device.driver},
          {"libraries", device.libraries},
          {"gemm", device.gemm},
          {"precisions", precision_names(device)}};
}

std::string device_text(const DeviceInfo& device) {
  return fmt::format(
      "{:<10}{}, {}, {} compute units\n{:<10}driver: {}\n{:<10}libraries: {}\n{:<10}matrix "
      "multiplication: {} ({})\n",
      device.id(), device.name, format_bytes(device.memory_bytes), device.compute_units, "",
      device.driver, "", device.libraries, "", device.gemm,
      fmt::join(precision_names(device), ", "));
}

int run_devices(const Arguments& arguments) {
  DeviceJson devices = DeviceJson::array();
  DeviceJson absent = DeviceJson::array();
  DeviceJson warnings = DeviceJson::array();
  std::string text;
  for (const BackendReport& backend : list_backends()) {
    for (const DeviceInfo& device : backend.devices) {
      devices.push_back(device_json(device));
      text += device_text(device);
    }
    for (const std::string& warning : backend.warnings) {
      warnings.push_back({{"backend", backend.name}, {"warning", warning}});
      text += fmt::format("{:<10}unusable: {}\n", backend.name, warning);
    }
    if (!backend.devices.empty()) continue;
    absent.push_back(absence_json(backend));
    text += fmt::format("{:<10}absent: {}\n{:<10}remedy: {}\n", backend.name, backend.reason, "",
                        backend.remedy);
  }
  const std::string chosen = open_device()->info().id();
  if (arguments.has("json")) {
    const DeviceJson json{
        {"devices", devices}, {"absent", absent}, {"warnings", warnings}, {"chosen", chosen}};
    print(json_text(json, 2) + "\n");
  } else {
    print(fmt::format("{}\nWeft will use {}; WEFT_BACKEND chooses another.\n", text, chosen));
  }
  return 0;
}

DeviceJson selftest_json(const SelftestReport& report, bool passed) {
  DeviceJson json{
      {"passed", passed}, {"devices", DeviceJson::array()}, {"skipped", DeviceJson::array()}};
  for (const DeviceChecks& device : report.devices) {
    DeviceJson checks = DeviceJson::array();
    for (const CheckResult& check : device.checks) {
      checks.push_back({{"name", check.name},
                        {"passed", check.passed},
                        {"error", check.error},
                        {"detail", check.detail}});
    }
    json["devices"].push_back({{"id", device.id},
                               {"name", device.name},
                               {"passed", device.failures() == 0},
                               {"checks", checks}});
  }
  for (const BackendReport& backend : report.skipped)
    json["skipped"].push_back(absence_json(backend));
  return json;
}

void print_checks(const DeviceChecks& device) {
  for (const CheckResult& check : device.checks) {
    if (!check.passed)
      print(fmt::format("{}: FAILED {}: {}\n", device.id, check.name, check.detail));
  }
  print(fmt::format("{}{}: {} passed, {} failed\n", device.id,
                    device.name.empty() ? "" : " (" + device.name + ")",
                    device.checks.size() - device.failures(), device.failures()));
  flush_output();
}

int run_selftest_command(const Arguments& arguments) {
  if (serve_selftest()) return 0;
  const TrainOptions flags = apply_option_flags(arguments);
  const bool json = arguments.has("json");
  SelftestOptions options{.device = device_options(flags), .only = arguments.text("only")};
  options.timeout = arguments.amount("timeout", options.timeout);
  require(options.timeout > 0, "--timeout must be more than 0 seconds");
  // If a driver takes the whole machine down, the last line names the check.
  options.starting = [](const std::string& device, const std::string& check) {
    say(fmt::format("{}: {}", device, check));
  };
  if (!json) options.finished = print_checks;

  const char* const named = std::getenv("WEFT_BACKEND");
  const std::string choice = flags.backend.empty() && named != nullptr ? named : flags.backend;
  const SelftestReport report =
      choice.empty() ? selftest_all(options) : SelftestReport{{selftest_device(choice, options)}};
  const bool passed = std::ranges::all_of(
      report.devices, [](const DeviceChecks& device) { return device.failures() == 0; });
  if (json) {
    print(json_text(selftest_json(report, passed), 2) + "\n");
  } else {
    for (const BackendReport& backend : report.skipped) {
      print(fmt::format("{}: skipped: {}\n", backend.name, backend.reason));
    }
  }
  return passed ? 0 : 1;
}

}  // namespace

Command devices_command() {
  return {"devices",
          "List the devices, and say why a backend is absent",
          {{"json", Takes::nothing, "", "Print JSON"}},
          run_devices};
}

Command selftest_command() {
  std::vector<Flag> flags{
      {"json", Takes::nothing, "", "Print JSON"},
      {"only", Takes::value, "TEXT", "Run only the checks whose name contains this"},
      {"timeout", Takes::value, "SECONDS", "Take a check that runs longer to have hung (120)"}};
  add_option_flags(flags, {"backend", "threads", "precision"});
  return {"selftest", "Check every op and a short training run on each device", flags,
          run_selftest_command};
}

}  // namespace weft::cli
