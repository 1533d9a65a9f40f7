#include "weft/bench/diagnosis.h"

#include <algorithm>
#include <cstdlib>
#include "weft/bench/build_info.h"
#include "weft/models/selftest/selftest.h"
#include "weft/runtime/device_list.h"
#include "weft/support/fail.h"
#include "weft/support/machine.h"

namespace weft::bench {
namespace {

Diagnosis describe_machine() {
  Diagnosis diagnosis{.weft_version = std::string(build_version()),
                      .commit = std::string(build_commit()),
                      .system = system_name(),
                      .host_cpu = processor_name(),
                      .host_cores = usable_cores(),
                      .host_memory_bytes = memory_limit()};
  // None of these holds a path or a name.
  for (const char* name : {"WEFT_BACKEND", "WEFT_CPU_ISA", "WEFT_GEMM", "WEFT_GRAPHS",
                           "WEFT_OPENCL_FORMS", "WEFT_DEVICE_MEMORY"}) {
    if (const char* value = std::getenv(name))
      diagnosis.environment.push_back(fmt::format("{}={}", name, value));
  }
  return diagnosis;
}

SelftestReport test_devices(const std::vector<std::string>& backends, const RunHooks& hooks) {
  SelftestOptions options{.program = hooks.program, .interrupted = hooks.interrupted};
  options.starting = [&](const std::string& device, const std::string& check) {
    hooks.status("self-test on " + device + ": " + check);
  };
  const std::vector<std::string> names = backends_asked_for(backends);
  if (names.empty()) return selftest_all(options);
  SelftestReport report;
  for (const std::string& id : find_devices(names))
    report.devices.push_back(selftest_device(id, options));
  return report;
}

std::vector<std::string> diagnosis_lines(const Diagnosis& diagnosis) {
  std::vector<std::string> lines;
  for (const Diagnosis::TestedDevice& device : diagnosis.devices) {
    lines.push_back(fmt::format("self-test on {}: {} passed, {} failed", device.id,
                                device.checks - device.failures.size(), device.failures.size()));
    for (const auto& [name, detail] : device.failures)
      lines.push_back(fmt::format("  FAILED {}: {}", name, detail));
  }
  for (const std::string& line : diagnosis.unusable) lines.push_back("skipped " + line);
  return lines;
}

/// Also notes what else the device's backend could not use.
DeviceInfo info_of(const DeviceChecks& tested, Diagnosis& diagnosis) {
  const std::vector<std::string> parts = split_text(tested.id, ":");
  // A backend that ended the process that listed its devices would end this one.
  if (parts.size() == 1) return {.backend = tested.id};
  const BackendReport backend = report_backend(parts[0]);
  for (const std::string& warning : backend.warnings) {
    std::string line = backend.name + ": " + warning;
    if (std::ranges::count(diagnosis.unusable, line) == 0)
      diagnosis.unusable.push_back(std::move(line));
  }
  const auto found = std::ranges::find(backend.devices, tested.id, &DeviceInfo::id);
  if (found != backend.devices.end()) return *found;
  return {parts[0], static_cast<u32>(parse_count(parts[1]).value_or(0)), tested.name};
}

}  // namespace

ResultFile test_and_run(const Plan& plan, const std::vector<std::string>& backends,
                        const RunHooks& hooks) {
  require(!hooks.program.empty(), "a suite with the self-test is run by the `weft bench` command");
  const std::vector<Case> cases = resolve_cases(plan);
  const SelftestReport report = test_devices(backends, hooks);
  ResultFile file{.complete = false};
  Diagnosis& diagnosis = file.diagnosis.emplace(describe_machine());
  for (const BackendReport& backend : report.skipped)
    diagnosis.unusable.push_back(backend.name + ": " + backend.reason);

  const auto host = open_device("cpu");
  std::vector<std::string> sound;
  for (const DeviceChecks& tested : report.devices) {
    const DeviceInfo info = info_of(tested, diagnosis);
    std::vector<Diagnosis::Failure> failures;
    for (const CheckResult& check : tested.checks) {
      if (!check.passed) failures.push_back({check.name, check.detail});
    }
    diagnosis.devices.push_back({tested.id, info.name, info.driver, info.libraries, info.gemm,
                                 info.memory_bytes, tested.checks.size(), failures});
    if (failures.empty()) {
      sound.push_back(tested.id);
      continue;
    }
    for (const Case& spec : cases) {
      Result& result = file.results.emplace_back(blank_result(plan, spec, *host));
      describe_device(result, info);
      result.status = kWrong;
      result.message =
          fmt::format("the device fails the check '{}': {}", failures[0].name, failures[0].detail);
    }
  }
  for (const std::string& line : diagnosis_lines(diagnosis)) hooks.note(line);
  hooks.progress(file);
  return run_plan(plan, sound, hooks, std::move(file));
}

}  // namespace weft::bench
