#include "weft/tests/backends/stand_in/fixture.h"

namespace weft::test {

TEST_CASE_FIXTURE(StandIn, "ROCm 5 runs a step op by op, and says so") {
  gpus.settings.version = 50'221'153;
  const auto device = open();
  CHECK(device->info().driver == "HIP 5.2, no graphs");
  check_device_interface(*device);
  CHECK(gpus.counts.replays == 0);
}

TEST_CASE_FIXTURE(StandIn, "a card that rocBLAS lacks multiplies with the portable kernel") {
  CHECK_CONTAINS(open()->info().gemm, "hipBLAS");
  std::filesystem::remove_all(rocblas_kernels.path());
  const auto device = open();
  CHECK_CONTAINS(device->info().gemm, "portable kernel (rocBLAS lacks gfx");
  CHECK(product_error(*device, 19, 33, 7) < 1e-5);
  const ScopedVariable library("WEFT_GEMM", "library");
  CHECK_FAILS_WITH(open(), "WEFT_GEMM is 'library', but hip:0 has only the portable kernel");
}

TEST_CASE_FIXTURE(StandIn, "a card that the build lacks is explained") {
  gpus.settings.architecture = "gfx701";
  CHECK_FAILS_WITH(plugin_backend().devices(), "-DWEFT_HIP_ARCHITECTURES=gfx701");
}

}  // namespace weft::test
