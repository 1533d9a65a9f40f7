#include "weft/backends/cuda/blas_calls.h"

namespace weft::gpu {
namespace {

class Cublas final : public Blas {
 public:
  explicit Cublas(const BlasSetup& setup) : setup_(setup) {
    check_blas(cublasCreate(&handle_), "starting cuBLAS");
  }
  ~Cublas() override { cublasDestroy(handle_); }

  // Setting the stream resets the workspace, so it comes first.
  void bind(Stream stream) override {
    check_blas(cublasSetStream(handle_, stream), "setting up cuBLAS");
    check_blas(cublasSetWorkspace(handle_, setup_.workspace, setup_.workspace_bytes),
               "setting up cuBLAS");
  }

  void gemm(const ColumnGemm& problem) override {
    const float alpha = 1;
    check_blas(
        cublasGemmEx(handle_, operation(problem.transpose_a), operation(problem.transpose_b),
                     problem.m, problem.n, problem.k, &alpha, problem.a, CUDA_R_32F, problem.lda,
                     problem.b, CUDA_R_32F, problem.ldb, &problem.beta, problem.c, CUDA_R_32F,
                     problem.ldc, compute_type(setup_.precision), CUBLAS_GEMM_DEFAULT),
        "multiplying with cuBLAS");
  }

 private:
  BlasSetup setup_;
  cublasHandle_t handle_ = nullptr;
};

}  // namespace

std::unique_ptr<Blas> open_blas(const BlasSetup& setup) { return std::make_unique<Cublas>(setup); }

}  // namespace weft::gpu
