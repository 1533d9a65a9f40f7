#include "weft/backends/cuda/cublas_library.h"
#include "weft/backends/cuda/fit.h"
#include "weft/tests/backends/stand_in/fixture.h"

namespace {

bool has_cublas = true;

}  // namespace

// The simulated cuBLAS is part of this program.
void* weft::gpu::cublas_library() { return has_cublas ? dlopen(nullptr, RTLD_LAZY) : nullptr; }

namespace weft::test {

std::vector<const Module*> vendor_modules() { return {}; }

TEST_CASE_FIXTURE(StandIn, "a recent card offers every precision") {
  CHECK(open()->info().precisions.size() == 4);
}

TEST_CASE_FIXTURE(StandIn, "without a cuBLAS for the card, the portable kernel multiplies") {
  const auto check_gemm = [](const std::string& named) {
    const auto device = open();
    CHECK_CONTAINS(device->info().gemm, named);
    CHECK(product_error(*device, 19, 33, 7) < 1e-5);
  };
  gpus.settings.blas_version = {12, 8, 4};
  check_gemm("cuBLAS 12.8.4");
  gpus.settings.blas_version = {12, 4, 5};
  check_gemm("portable kernel (cuBLAS 12.4.5 lacks sm_120)");
  has_cublas = false;
  check_gemm("portable kernel (no cuBLAS");
  has_cublas = true;
}

TEST_CASE_FIXTURE(StandIn, "NVIDIA_TF32_OVERRIDE never changes the precision that is named") {
  const ScopedVariable forbidden("NVIDIA_TF32_OVERRIDE", "0");
  const DeviceInfo info = open()->info();
  CHECK(std::ranges::count(info.precisions, Precision::tf32) == 0);
  CHECK_CONTAINS(info.gemm, "under NVIDIA_TF32_OVERRIDE=0");

  const ScopedVariable forced("NVIDIA_TF32_OVERRIDE", "1");
  CHECK_CONTAINS(open({.precision = Precision::tf32})->info().gemm, "under NVIDIA_TF32_OVERRIDE=1");
  const auto device = open();
  CHECK_CONTAINS(device->info().gemm, "portable kernel (NVIDIA_TF32_OVERRIDE=1");
  CHECK(product_error(*device, 19, 33, 7) < 1e-5);
  const ScopedVariable library("WEFT_GEMM", "library");
  CHECK_FAILS_WITH(open(), "in fp32 NVIDIA_TF32_OVERRIDE=1 would round to TF32");
}

TEST_CASE("a card with only PTX needs a driver as new as the toolkit") {
  const std::array built{75, 80, 90, 100};
  for (const int capability : {75, 89, 103}) {
    CHECK(gpu::cuda_shortcoming(capability, 12'080, 12'090, built).empty());
  }
  CHECK(gpu::cuda_shortcoming(120, 12'090, 12'090, built).empty());
  CHECK_CONTAINS(gpu::cuda_shortcoming(120, 12'080, 12'090, built),
                 "only PTX of CUDA 12.9, and a driver for CUDA 12.8 refuses that");
}

TEST_CASE_FIXTURE(StandIn, "an old card or driver is explained") {
  gpus.settings.architecture = "sm_30";
  CHECK_FAILS_WITH(plugin_backend().devices(), "stand-in is sm_30, and this build starts at");
  gpus.settings.version = 10'020;
  CHECK_FAILS_WITH(plugin_backend().devices(), "the driver runs CUDA 10.2 at most");
}

}  // namespace weft::test
