#include "weft/tests/backends/stand_in/fixture.h"

namespace weft::test {

TEST_CASE_FIXTURE(StandIn, "a card that hipBLASLt lacks adds its bias apart") {
  CHECK_CONTAINS(open()->info().gemm, "hipBLASLt");
  const TempDir empty;
  const ScopedVariable folder("HIPBLASLT_TENSILE_LIBPATH", empty.path().c_str());
  const auto device = open();
  CHECK(device->info().gemm == "hipBLAS 3.0.0");
  const Tensor x = zeros(*device, 1, 1);
  CHECK(!device->gemm_with_bias({x, x, zeros(*device, 1, 1)}, x, true));
}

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
  const double rounded_error = product_error(*open({.precision = Precision::bf16}), 19, 33, 7);
  CHECK((rounded_error > 2e-3 && rounded_error < 2e-2));
  const ScopedVariable library("WEFT_GEMM", "library");
  CHECK_FAILS_WITH(open(), "WEFT_GEMM is 'library', but hip:0 has only the portable kernel");
}

TEST_CASE_FIXTURE(StandIn, "a compressed bundle, which shows no target's name, is loaded") {
  alignas(16) static constexpr std::array<char, 16> kBundle{"CCOB, then zstd"};
  const Module compressed{.name = "compressed",
                          .kernels = test_kernels().kernels,
                          .hip_code_object = {kBundle.data(), kBundle.size()}};
  modules.push_back(&compressed);
  CHECK(open()->kernel(compressed, "echo").entry().name == "echo");
}

TEST_CASE_FIXTURE(StandIn, "an MI300's rocBLAS gets the workspace that it would take") {
  const u64 usually_free = open()->status().free_bytes;
  gpus.settings.architecture = "gfx942";
  rocblas_kernels.write("TensileLibrary_lazy_gfx942.dat", "");
  const auto device = plugin_backend().open(1, {}, make_threads());
  CHECK_CONTAINS(device->info().gemm, "hipBLAS");
  CHECK(device->status().free_bytes == usually_free - ((128 - 32) << 20));
}

TEST_CASE_FIXTURE(StandIn, "a card that the build lacks is explained") {
  gpus.settings.architecture = "gfx701";
  CHECK_FAILS_WITH(plugin_backend().devices(), "-DWEFT_HIP_ARCHITECTURES=gfx701");
}

}  // namespace weft::test
