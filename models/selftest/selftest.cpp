#include "weft/models/selftest/selftest.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "weft/models/selftest/plan_check.h"
#include "weft/models/selftest/training_checks.h"
#include "weft/models/selftest/worker.h"
#include "weft/runtime/device_list.h"
#include "weft/support/fail.h"
#include "weft/support/json.h"

namespace weft {
namespace {

/// A job, or a line of its answer.
using Memo = nlohmann::json;

constexpr const char* kListing = "list the devices";
constexpr const char* kOpening = "open the device";
constexpr const char* kClosing = "close the device";

/// Every op against the double-precision reference, and then that a short training run lowers its
/// loss and follows a run of the other CPU kernels.
std::vector<Check> selftest_checks() {
  std::vector<Check> checks = conformance_checks();
  checks.push_back({kPlanningCheck, check_planning});
  std::ranges::move(training_checks(), std::back_inserter(checks));
  return checks;
}

void serve_listing(const std::string& backend) {
  const BackendReport report = report_backend(backend);
  std::vector<std::string> ids;
  ids.reserve(report.devices.size());
  for (const DeviceInfo& device : report.devices) ids.push_back(device.id());
  Worker::answer(json_text({{"ids", ids}, {"reason", report.reason}, {"remedy", report.remedy}}));
}

void serve_checks(const Memo& job) {
  const auto device = open_device(job.at("device").get<std::string>(),
                                  {job.at("threads"), job.at("precision"), job.at("portable")});
  Worker::answer(json_text(
      {{"id",
        fmt::format("{}", fmt::join(chosen_devices(job.at("device").get<std::string>()), ","))},
       {"name", device->info().name}}));
  const std::vector<Check> checks = checks_named(selftest_checks(), job.at("only"));
  for (u64 index = job.at("first"); index < checks.size(); ++index) {
    const CheckResult result = checks[index].run(*device);
    // After a kernel's fault some drivers fail every later call, so a failure gets a new process.
    Worker::answer(json_text({{"passed", result.passed},
                              {"error", result.error},
                              {"detail", result.detail},
                              {"digest", result.digest}}));
    if (!result.passed) return;
  }
}

/// The worker's next answer, or nothing if it has ended. An error that it met is thrown.
std::optional<Memo> next_memo(Worker& worker, const SelftestOptions& options) {
  const std::optional<std::string> line = worker.next_line(options.timeout);
  if (options.interrupted()) fail(ErrorCode::cancelled, "the self-test was interrupted");
  if (!line) return std::nullopt;
  Memo memo = Memo::parse(*line);
  if (memo.contains("thrown")) throw Error(memo.at("code"), memo.at("thrown"));
  return memo;
}

CheckResult lost_check(const std::string& name, const Worker& worker) {
  return {name, false, 0, worker.fault().empty() ? "it ended the process" : worker.fault()};
}

CheckResult answered_check(const std::string& name, const Memo& memo) {
  const Memo& error = memo.at("error");  // JSON has no NaN.
  return {name, memo.at("passed"),
          error.is_null() ? std::numeric_limits<double>::quiet_NaN() : error.get<double>(),
          memo.at("detail"), memo.at("digest")};
}

/// Adds to `tested` what one worker gets through. Returns whether it hung.
bool run_worker(const std::vector<Check>& checks, const SelftestOptions& options,
                DeviceChecks& tested) {
  options.starting(tested.id, kOpening);
  Worker worker(options.program, json_text({{"device", tested.id},
                                            {"threads", options.device.threads},
                                            {"precision", options.device.precision},
                                            {"portable", options.device.portable_kernels},
                                            {"only", options.only},
                                            {"first", tested.checks.size()}}));
  const std::optional<Memo> opened = next_memo(worker, options);
  if (!opened) throw Error(ErrorCode::device, lost_check(kOpening, worker).detail);
  tested.id = opened->at("id");
  tested.name = opened->at("name");
  while (tested.checks.size() < checks.size()) {
    const std::string& name = checks[tested.checks.size()].name;
    options.starting(tested.id, name);
    const std::optional<Memo> memo = next_memo(worker, options);
    tested.checks.push_back(memo ? answered_check(name, *memo) : lost_check(name, worker));
    if (!tested.checks.back().passed) return worker.hung();
  }
  next_memo(worker, options);
  if (!worker.fault().empty()) tested.checks.push_back(lost_check(kClosing, worker));
  return worker.hung();
}

/// If the user named the device, its absence is an error and not a failed check.
DeviceChecks test_in_workers(const std::string& choice, bool named,
                             const SelftestOptions& options) {
  constexpr u32 kMostHangs = 3;
  const std::vector<Check> checks = checks_named(selftest_checks(), options.only);
  DeviceChecks tested{choice};
  try {
    for (u32 hangs = 0; tested.checks.size() < checks.size() && hangs < kMostHangs;) {
      if (run_worker(checks, options, tested)) ++hangs;
    }
    for (u64 index = tested.checks.size(); index < checks.size(); ++index) {
      tested.checks.push_back(
          {checks[index].name, false, 0, fmt::format("not run, since {} checks hung", kMostHangs)});
    }
  } catch (const Error& error) {
    const bool absent = error.code() == ErrorCode::unavailable && named && tested.checks.empty();
    if (absent || error.code() == ErrorCode::cancelled ||
        error.code() == ErrorCode::invalid_argument) {
      throw;
    }
    tested.checks.push_back({kOpening, false, 0, error.what()});
  }
  options.finished(tested);
  return tested;
}

}  // namespace

u64 DeviceChecks::failures() const {
  return std::ranges::count(checks, false, &CheckResult::passed);
}

DeviceChecks selftest_device(const std::string& choice, const SelftestOptions& options) {
  return test_in_workers(choice, true, options);
}

SelftestReport selftest_all(const SelftestOptions& options) {
  checks_named(selftest_checks(), options.only);
  SelftestReport report;
  for (const std::string& backend : backend_names()) {
    options.starting(backend, kListing);
    Worker worker(options.program, json_text({{"backend", backend}}));
    const std::optional<Memo> listed = next_memo(worker, options);
    if (!listed) {
      report.devices.push_back({backend, "", {lost_check(kListing, worker)}});
      options.finished(report.devices.back());
    } else if (listed->at("ids").empty()) {
      report.skipped.push_back({backend, {}, listed->at("reason"), listed->at("remedy")});
    } else {
      for (const Memo& id : listed->at("ids")) {
        report.devices.push_back(test_in_workers(id, false, options));
      }
      if (listed->at("ids").size() > 1 &&
          std::string_view(kSeveralDevicesCheck).find(options.only) != std::string_view::npos) {
        SelftestOptions together = options;
        together.only = kSeveralDevicesCheck;
        const auto ids = listed->at("ids").get<std::vector<std::string>>();
        report.devices.push_back(
            test_in_workers(fmt::format("{}", fmt::join(ids, ",")), false, together));
      }
    }
  }
  return report;
}

bool serve_selftest() {
  const std::optional<std::string> text = Worker::own_job();
  if (!text) return false;
  const Memo job = Memo::parse(*text);
  try {
    if (job.contains("backend")) {
      serve_listing(job.at("backend"));
    } else {
      serve_checks(job);
    }
  } catch (const Error& error) {
    Worker::answer(json_text({{"thrown", error.what()}, {"code", error.code()}}));
  }
  return true;
}

}  // namespace weft
