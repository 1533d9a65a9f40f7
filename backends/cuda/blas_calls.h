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

inline cudaDataType data_type(ElementType type) {
  if (type == ElementType::fp32) return CUDA_R_32F;
  return type == ElementType::fp16 ? CUDA_R_16F : CUDA_R_16BF;
}

/// All four sum in FP32. They differ in how FP32 factors are rounded.
inline cublasComputeType_t compute_type(Precision precision, const ColumnGemm& problem) {
  if (problem.factor_type != ElementType::fp32) return CUBLAS_COMPUTE_32F;
  constexpr std::array kTypes{CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_FAST_TF32,
                              CUBLAS_COMPUTE_32F_FAST_16F, CUBLAS_COMPUTE_32F_FAST_16BF};
  return kTypes.at(static_cast<std::size_t>(precision));
}

/// Says whether cuBLAS can serve a card of this compute capability.
void describe_cublas(Card& card, int capability);

}  // namespace weft::gpu
