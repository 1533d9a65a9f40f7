#include <dlfcn.h>
#include <hipblas/hipblas.h>

#include <cstdlib>
#include <filesystem>

#include "weft/backends/hip/blas.h"

namespace weft::gpu {
namespace {

/// Where rocBLAS, which hipBLAS calls, looks for its kernels.
std::filesystem::path rocblas_kernel_folder() {
  if (const char* named = std::getenv("ROCBLAS_TENSILE_LIBPATH")) return named;
  Dl_info rocblas{};
  const void* symbol = dlsym(RTLD_DEFAULT, "rocblas_create_handle");
  if (symbol == nullptr || dladdr(symbol, &rocblas) == 0) return {};
  return std::filesystem::path(rocblas.dli_fname).parent_path() / "rocblas";
}

/// rocBLAS aborts the process on a card it has no kernels for, and has no call that tells.
bool rocblas_has_kernels(const std::string& architecture) {
  std::error_code error;
  std::filesystem::recursive_directory_iterator file(
      rocblas_kernel_folder(), std::filesystem::directory_options::follow_directory_symlink, error);
  for (; !error && file != end(file); file.increment(error)) {
    const std::string name = file->path().filename();
    if (name.starts_with("TensileLibrary") && name.find(architecture) != name.npos) return true;
  }
  return false;
}

void check_hipblas(hipblasStatus_t status, std::string_view action) {
  if (status == HIPBLAS_STATUS_SUCCESS) return;
  fail(status == HIPBLAS_STATUS_ALLOC_FAILED ? ErrorCode::out_of_memory : ErrorCode::device,
       "hip: {}: {}", action, hipblasStatusToString(status));
}

class Hipblas final : public Blas {
 public:
  Hipblas() { check_hipblas(hipblasCreate(&handle_), "starting hipBLAS"); }
  ~Hipblas() override { hipblasDestroy(handle_); }

  void bind(Stream stream) {
    check_hipblas(hipblasSetStream(handle_, stream), "starting hipBLAS");
    // Before ROCm 7 they are allowed, and make sums differ from run to run.
    check_hipblas(hipblasSetAtomicsMode(handle_, HIPBLAS_ATOMICS_NOT_ALLOWED), "starting hipBLAS");
  }

  void gemm(const ColumnGemm& problem) override {
    const float alpha = 1;
    check_hipblas(hipblasSgemm(handle_, problem.transpose_a ? HIPBLAS_OP_T : HIPBLAS_OP_N,
                               problem.transpose_b ? HIPBLAS_OP_T : HIPBLAS_OP_N, problem.m,
                               problem.n, problem.k, &alpha, problem.a, problem.lda, problem.b,
                               problem.ldb, &problem.beta, problem.c, problem.ldc),
                  "multiplying with hipBLAS");
  }

 private:
  hipblasHandle_t handle_ = nullptr;
};

}  // namespace

void describe_blas(Card& card) {
  const std::string release = fmt::format("hipBLAS {}.{}.{}", hipblasVersionMajor,
                                          hipblasVersionMinor, hipblasVersionPatch);
  card.info.libraries += ", " + release;
  card.has_blas = rocblas_has_kernels(card.architecture);
  card.info.gemm = card.has_blas
                       ? release
                       : fmt::format("portable kernel (rocBLAS lacks {})", card.architecture);
}

std::unique_ptr<Blas> open_blas(Stream stream, Precision) {
  auto blas = std::make_unique<Hipblas>();
  blas->bind(stream);
  return blas;
}

}  // namespace weft::gpu
