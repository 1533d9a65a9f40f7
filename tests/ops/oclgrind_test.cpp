#include "weft/tests/ops/devices.h"

namespace weft::test {

// The ops_oclgrind test of CMakeLists.txt runs this inside the simulator, and reads its reports.
TEST_CASE("the kernels conform under Oclgrind" * doctest::skip()) {
  const auto simulator = open_device("opencl");
  REQUIRE_MESSAGE(simulator->info().name.find("Oclgrind") != std::string::npos,
                  "run this as: ctest -R ops_oclgrind");
  PortableDevice device(simulator);
  pose_as_gpu(device);
  check_conformance(device, {.small = true});
}

}  // namespace weft::test
