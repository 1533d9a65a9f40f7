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

// Sums and results are FP32 in every precision.
#if hipblasVersionMajor >= 2
inline hipblasComputeType_t compute_type(Precision) { return HIPBLAS_COMPUTE_32F; }
inline hipDataType factor_type(Precision precision) {
  if (precision == Precision::fp32) return HIP_R_32F;
  return precision == Precision::fp16 ? HIP_R_16F : HIP_R_16BF;
}
#else
inline hipblasDatatype_t compute_type(Precision) { return HIPBLAS_R_32F; }
inline hipblasDatatype_t factor_type(Precision precision) {
  if (precision == Precision::fp32) return HIPBLAS_R_32F;
  return precision == Precision::fp16 ? HIPBLAS_R_16F : HIPBLAS_R_16B;
}
#endif

}  // namespace weft::gpu
