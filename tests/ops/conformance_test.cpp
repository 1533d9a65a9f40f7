#include <bit>
#include <set>

#include "weft/runtime/simd.h"

#include <hwy/targets.h>

#include "weft/tests/ops/devices.h"

namespace weft::test {
namespace {

void check_backend(const std::string& backend) {
  const auto device = open_or_skip(backend);
  if (!device) return;
  check_conformance(*device);
  for (const Precision precision : device->info().precisions) {
    if (precision == Precision::fp32) continue;
    INFO(to_string(precision));
    const auto reduced = open_device(backend, {.precision = precision});
    check_conformance(*reduced, {.only = "matmul"});
    check_conformance(*reduced, {.only = "first layer"});
  }
}

/// The failure that the checks named `only` find once each launch of `kernel` is tampered with.
std::string failure_with(const std::string& only, std::string_view kernel,
                         const std::function<void(PortableDevice::Launch&)>& tamper) {
  PortableDevice device(portable_cpu());
  pose_as_gpu(device);
  device.tamper = [&](PortableDevice::Launch& launch) {
    if (launch.kernel->entry().name == kernel) tamper(launch);
  };
  for (const CheckResult& result : run_conformance(device, {.small = true, .only = only})) {
    if (!result.passed) return result.detail;
  }
  return "(passed)";
}

}  // namespace

TEST_CASE("the tuned CPU kernels conform") { check_conformance(*open_device("cpu")); }
TEST_CASE("the dialect kernels conform on the CPU") { check_conformance(*portable_cpu()); }
TEST_CASE("OpenCL conforms") { check_backend("opencl"); }
TEST_CASE("CUDA conforms") { check_backend("cuda"); }
TEST_CASE("HIP conforms") { check_backend("hip"); }

TEST_CASE("the tuned CPU kernels conform in every instruction set") {
  const auto device = open_device("cpu");
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    INFO(std::string(hwy::TargetName(target)));
    hwy::SetSupportedTargetsForTest(target);
    check_conformance(*device, {.small = true});
    check_conformance(*device, {.only = "convolution of 3x3"});
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST_CASE("launches shaped for a GPU and replayed as a graph conform") {
  PortableDevice device(portable_cpu());
  pose_as_gpu(device);
  check_conformance(device);
}

TEST_CASE("the kernels shaped for a GPU conform on OpenCL") {
  const auto opencl = open_or_skip("opencl");
  if (!opencl) return;
  PortableDevice device(opencl);
  pose_as_gpu(device);
  check_conformance(device, {.only = "matmul"});
  check_conformance(device, {.only = "embedding"});
}

TEST_CASE("every op gives the same bits with 1, 2 and 5 threads") {
  const auto alone = run_conformance(*open_device("cpu", {.threads = 1}));
  for (const u32 threads : {2, 5}) {
    const auto results = run_conformance(*open_device("cpu", {.threads = threads}));
    REQUIRE(results.size() == alone.size());
    for (std::size_t i = 0; i < results.size(); ++i) {
      INFO(results[i].name << " with " << threads << " threads");
      CHECK(results[i].digest != 0);
      CHECK(results[i].digest == alone[i].digest);
    }
  }
}

TEST_CASE("the suite catches a wrong device") {
  using Launch = PortableDevice::Launch;
  CHECK(failure_with("scale add", "scale_add", [](Launch&) {}) == "(passed)");

  SUBCASE("that skips a kernel") {
    const auto skip = [](Launch& launch) { launch.grid.groups = 0; };
    CHECK_CONTAINS(failure_with("scale add", "scale_add", skip), "is nan");
    CHECK_CONTAINS(failure_with("hot id", "embedding_sum_pieces", skip), "row gradients");
  }
  SUBCASE("that is out by one part in ten thousand") {
    const auto nudge = [](Launch& launch) {
      const auto factor = std::bit_cast<float>(static_cast<u32>(launch.arguments[2].bits));
      launch.arguments[2] = Argument(factor * 1.0001F);
    };
    CHECK_CONTAINS(failure_with("scale add", "scale_add", nudge), ", not ");
  }
  SUBCASE("that writes past a tensor") {
    const auto one_more_row = [](Launch& launch) { ++launch.arguments[0].bits; };
    CHECK_CONTAINS(failure_with("relu", "relu_backward", one_more_row), "outside a tensor");
  }
  SUBCASE("that throws") {
    const auto lose = [](Launch&) { throw Error(ErrorCode::device, "the device was lost"); };
    CHECK_CONTAINS(failure_with("dropout", "dropout", lose), "the device was lost");
  }
}

TEST_CASE("checks have distinct names, and a filter must match one") {
  const auto device = open_device("cpu");
  const auto results = run_conformance(*device, {.small = true});
  std::set<std::string> names;
  for (const CheckResult& result : results) names.insert(result.name);
  CHECK(names.size() == results.size());
  CHECK(run_conformance(*device, {.small = true, .only = " loss"}).size() == 3);
  CHECK_FAILS_WITH(run_conformance(*device, {.only = "teleport"}), "no check has \"teleport\"");
}

}  // namespace weft::test
