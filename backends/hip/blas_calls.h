// What the users of hipBLAS and of hipBLASLt share.
#pragma once

#define HIPBLAS_V2  // hipBLAS 2 then takes the types that 3 always does.
#include <hipblas/hipblas.h>

#include "weft/backends/hip/blas.h"

namespace weft::gpu {

inline constexpr hipblasStatus_t kBlasSuccess = HIPBLAS_STATUS_SUCCESS;

inline void check_blas(hipblasStatus_t status, std::string_view action) {
  if (status == kBlasSuccess) return;
  fail_in_driver(status == HIPBLAS_STATUS_ALLOC_FAILED, action, hipblasStatusToString(status));
}

inline hipblasOperation_t operation(bool transpose) {
  return transpose ? HIPBLAS_OP_T : HIPBLAS_OP_N;
}

// Sums are FP32 in every precision.
#if hipblasVersionMajor >= 2
inline hipblasComputeType_t compute_type(Precision, const ColumnGemm&) {
  return HIPBLAS_COMPUTE_32F;
}
inline hipDataType data_type(ElementType type) {
  if (type == ElementType::fp32) return HIP_R_32F;
  return type == ElementType::fp16 ? HIP_R_16F : HIP_R_16BF;
}
#else
inline hipblasDatatype_t compute_type(Precision, const ColumnGemm&) { return HIPBLAS_R_32F; }
inline hipblasDatatype_t data_type(ElementType type) {
  if (type == ElementType::fp32) return HIPBLAS_R_32F;
  return type == ElementType::fp16 ? HIPBLAS_R_16F : HIPBLAS_R_16B;
}
#endif

}  // namespace weft::gpu
