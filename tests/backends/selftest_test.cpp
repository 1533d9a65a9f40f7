#include "weft/models/selftest/selftest.h"

#include "weft/tests/backends.h"

#ifdef WEFT_FAULTY_OPENCL
namespace weft::test {
namespace {

/// Gives the self-test's workers a faulty driver, and notes what is announced.
struct FaultySelftest {
  FaultySelftest(const char* fault, const char* only) : fault("WEFT_TEST_DRIVER_FAULT", fault) {
    options.only = only;
    options.starting = [this](const std::string&, const std::string& check) {
      announced += check + "; ";
    };
  }

  ScopedVariable preload{"LD_PRELOAD", WEFT_FAULTY_OPENCL};
  ScopedVariable fault;
  SelftestOptions options{.program = WEFT_TOOL};
  std::string announced;
};

}  // namespace

TEST_CASE("a driver's crash fails one check of the self-test, and the next still runs") {
  if (!open_or_skip("opencl")) return;
  FaultySelftest selftest("crash:scale_add", " add");
  const DeviceChecks tested = selftest_device("opencl:0", selftest.options);
  REQUIRE(tested.checks.size() >= 2);
  CHECK(tested.failures() == 1);
  CHECK(tested.checks[0].name == "scale add");
  CHECK_CONTAINS(tested.checks[0].detail, "it crashed");
  CHECK(tested.checks[1].passed);
  CHECK_CONTAINS(selftest.announced, "open the device; scale add; open the device; multiply add");
}

TEST_CASE("a driver's hang fails a check of the self-test") {
  if (!open_or_skip("opencl")) return;
  FaultySelftest selftest("hang:scale_add", "scale add");
  // Starting may be slow on a busy machine. Only the check itself gets little time.
  selftest.options.starting = [&](const std::string&, const std::string& check) {
    if (check == "scale add") selftest.options.timeout = 0.3;
  };
  const DeviceChecks tested = selftest_device("opencl:0", selftest.options);
  REQUIRE(tested.checks.size() == 1);
  CHECK(!tested.checks[0].passed);
  CHECK(tested.checks[0].detail == "it hung: no answer in 0.3 s");
}

TEST_CASE("a driver that crashes as it starts fails the self-test, and hides no other device") {
  const FaultySelftest selftest("crash:clGetPlatformIDs", "scale add");
  const SelftestReport report = selftest_all(selftest.options);
  CHECK(report.devices.at(0).id == "cpu:0");
  CHECK(report.devices.at(0).checks.at(0).passed);
  CHECK(report.devices.back().id == "opencl");
  CHECK(report.devices.back().checks.at(0).name == "list the devices");
  CHECK(report.devices.back().failures() == 1);
  CHECK_CONTAINS(selftest_device("opencl", selftest.options).checks.at(0).detail, "it crashed");
}

TEST_CASE("the self-test refuses a device or a check that is not there") {
  CHECK_FAILS_WITH(selftest_device("cpu:7", {.program = WEFT_TOOL}), "no device cpu:7");
  CHECK_FAILS_WITH(selftest_all({.only = "teleport", .program = WEFT_TOOL}),
                   "no check has \"teleport\"");
}

}  // namespace weft::test
#endif
