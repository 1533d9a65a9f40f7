#include "weft/backends/cuda/cublas_library.h"
#include "weft/backends/cuda/fit.h"
#include "weft/backends/gpu/nccl.h"
#include "weft/tests/backends/stand_in/fixture.h"

#ifdef WEFT_NCCL
#include <nccl.h>
#endif

namespace {

bool has_cublas = true;

}  // namespace

// The simulated cuBLAS is part of this program.
void* weft::gpu::cublas_library() { return has_cublas ? dlopen(nullptr, RTLD_LAZY) : nullptr; }

namespace weft::test {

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

#ifdef WEFT_NCCL
namespace {

/// What decides how a type is passed.
template <class Type>
constexpr std::tuple kPassing{sizeof(Type), alignof(Type), std::is_pointer_v<Type>,
                              std::is_class_v<Type>};

template <class Own, class Real>
constexpr bool kPassedAlike = kPassing<Own> == kPassing<Real>;

template <class OwnResult, class... Own, class RealResult, class... Real>
bool is_called_alike(OwnResult (*own)(Own...), RealResult (*)(Real...), void* found) {
  return kPassedAlike<OwnResult, RealResult> && (kPassedAlike<Own, Real> && ...) &&
         reinterpret_cast<void*>(own) == found;
}

}  // namespace
#endif

TEST_CASE("the installed NCCL has the calls that Weft declares, with the same parameters") {
#ifdef WEFT_NCCL
  void* const library = dlopen(WEFT_NCCL, RTLD_LAZY | RTLD_LOCAL);
  const gpu::Nccl nccl(library);
  CHECK(nccl.name == fmt::format("NCCL {}.{}.{}", NCCL_MAJOR, NCCL_MINOR, NCCL_PATCH));
  CHECK(gpu::Nccl::kUint32 == ncclUint32);
  CHECK(gpu::Nccl::kOldestVersion == NCCL_VERSION(2, 9, 0));
  CHECK_FAILS_WITH(nccl.check(ncclInvalidUsage, "testing"), "NCCL: invalid usage");
#define CHECK_CALL(own, real) \
  CHECK(is_called_alike(nccl.own, decltype(&(real)){}, dlsym(library, #real)))
  CHECK_CALL(error_string, ncclGetErrorString);
  CHECK_CALL(get_version, ncclGetVersion);
  CHECK_CALL(get_unique_id, ncclGetUniqueId);
  CHECK_CALL(comm_init_rank, ncclCommInitRank);
  CHECK_CALL(comm_destroy, ncclCommDestroy);
  CHECK_CALL(comm_abort, ncclCommAbort);
  CHECK_CALL(comm_get_async_error, ncclCommGetAsyncError);
  CHECK_CALL(group_start, ncclGroupStart);
  CHECK_CALL(group_end, ncclGroupEnd);
  CHECK_CALL(send, ncclSend);
  CHECK_CALL(receive, ncclRecv);
#else
  skip_without("nccl", "this build found no NCCL");
#endif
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
