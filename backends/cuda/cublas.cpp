#include <cublas_v2.h>

#include "weft/backends/gpu/vendor.h"

namespace weft::gpu {
namespace {

void check_cublas(cublasStatus_t status, std::string_view action) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  fail(status == CUBLAS_STATUS_ALLOC_FAILED ? ErrorCode::out_of_memory : ErrorCode::device,
       "cuda: {}: {}", action, cublasGetStatusString(status));
}

/// All four read and write FP32 and sum in FP32. They differ in how the factors are rounded.
cublasComputeType_t compute_type(Precision precision) {
  constexpr std::array kTypes{CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_FAST_TF32,
                              CUBLAS_COMPUTE_32F_FAST_16F, CUBLAS_COMPUTE_32F_FAST_16BF};
  return kTypes.at(static_cast<std::size_t>(precision));
}

class Cublas final : public Blas {
 public:
  explicit Cublas(Precision precision) : compute_type_(compute_type(precision)) {
    check_cublas(cublasCreate(&handle_), "starting cuBLAS");
  }

  ~Cublas() override {
    cublasDestroy(handle_);
    if (workspace_ != 0) cuMemFree(workspace_);
  }

  /// With a workspace of its own, cuBLAS puts no allocations into a graph. Setting the stream
  /// resets the workspace, so it comes first.
  void bind(Stream stream) {
    constexpr std::size_t kWorkspaceBytes = std::size_t{32} << 20;  // NVIDIA's advice for Hopper.
    check_cublas(cublasSetStream(handle_, stream), "starting cuBLAS");
    check(cuMemAlloc(&workspace_, kWorkspaceBytes), "allocating cuBLAS's workspace");
    check_cublas(cublasSetWorkspace(handle_, reinterpret_cast<void*>(workspace_), kWorkspaceBytes),
                 "starting cuBLAS");
  }

  void gemm(const ColumnGemm& problem) override {
    const float alpha = 1;
    check_cublas(cublasGemmEx(handle_, problem.transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N,
                              problem.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N, problem.m, problem.n,
                              problem.k, &alpha, problem.a, CUDA_R_32F, problem.lda, problem.b,
                              CUDA_R_32F, problem.ldb, &problem.beta, problem.c, CUDA_R_32F,
                              problem.ldc, compute_type_, CUBLAS_GEMM_DEFAULT),
                 "multiplying with cuBLAS");
  }

 private:
  cublasComputeType_t compute_type_;
  cublasHandle_t handle_ = nullptr;
  CUdeviceptr workspace_ = 0;
};

}  // namespace

std::unique_ptr<Blas> open_blas(Stream stream, Precision precision) {
  auto blas = std::make_unique<Cublas>(precision);
  blas->bind(stream);
  return blas;
}

}  // namespace weft::gpu
