// What the users of cuBLAS and of cuBLASLt share.
#pragma once

#include "weft/backends/cuda/cublas_library.h"
#include "weft/backends/gpu/vendor.h"

namespace weft::gpu {

inline constexpr cublasStatus_t kBlasSuccess = CUBLAS_STATUS_SUCCESS;

inline void check_blas(cublasStatus_t status, std::string_view action) {
  if (status == kBlasSuccess) return;
  fail_in_driver(status == CUBLAS_STATUS_ALLOC_FAILED, action,
                 WEFT_CUBLAS(cublasGetStatusString)(status));
}

inline cublasOperation_t operation(bool transpose) { return transpose ? CUBLAS_OP_T : CUBLAS_OP_N; }

/// All four read and write FP32 and sum in FP32. They differ in how the factors are rounded.
inline cublasComputeType_t compute_type(Precision precision) {
  constexpr std::array kTypes{CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_FAST_TF32,
                              CUBLAS_COMPUTE_32F_FAST_16F, CUBLAS_COMPUTE_32F_FAST_16BF};
  return kTypes.at(static_cast<std::size_t>(precision));
}

/// Says whether cuBLAS can serve a card of this compute capability.
void describe_cublas(Card& card, int capability);

}  // namespace weft::gpu
