#include "test_kernels.h"
#include "weft/tests/backends.h"
#include "weft/tests/backends/device_checks.h"

namespace weft::test {

TEST_CASE("every word of the dialect means the same on each backend") {
  on_each_backend(check_dialect);
}

TEST_CASE("the CPU names a barrier that not all items reach, and carries on") {
  const auto device = open_device("cpu", {.threads = 1});
  const Tensor passed = zeros(*device, 1, 8);
  CHECK_FAILS_WITH(launch(*device, test_kernels(), "skip_barrier", {1, 8}, {passed, 0U}),
                   "skip_barrier: items 0 and 1 of group 0");
  CHECK_FAILS_WITH(launch(*device, test_kernels(), "skip_barrier", {1, 8}, {passed, 5U}),
                   "items 0 and 5");
  check_dialect(*device);
}

TEST_CASE("a launch is checked against the kernel's signature") {
  const auto device = open_device("cpu");
  const Tensor y = make_tensor(*device, 1, 10);
  const auto run = [&](const char* name, Grid grid, std::initializer_list<Argument> arguments) {
    return error_of([&] { launch(*device, test_kernels(), name, grid, arguments); });
  };
  CHECK_CONTAINS(run("evaluat", {1, 1}, {y, 1.0F}), "test_kernels has no kernel named evaluat");
  CHECK_CONTAINS(run("evaluate", {1, 1}, {y}), "takes 2 arguments, not 1");
  CHECK_CONTAINS(run("evaluate", {1, 1}, {y, 1U}), "argument 2 must be a float");
  CHECK_CONTAINS(run("evaluate", {1, 257}, {y, 1.0F}), "1 to 256 items, not 257");
}

}  // namespace weft::test
