// The few declarations of hipBLAS that Weft uses, for systems that do not package it.
// scripts/check-drivers builds the same code against the real header.
#pragma once

#include <hip/hip_runtime_api.h>
#include <hip/hip_version.h>
#include <hip/library_types.h>

#define hipblasVersionMajor 3
#define hipblasVersionMinor 0
#define hipblasVersionPatch 0

#if HIP_VERSION < 50700000  // Older releases have no bfloat16 among these.
#define HIP_R_16BF static_cast<hipDataType>(7)
#endif

using hipblasHandle_t = void*;
enum hipblasStatus_t {
  HIPBLAS_STATUS_SUCCESS,
  HIPBLAS_STATUS_ALLOC_FAILED,
  HIPBLAS_STATUS_INVALID_VALUE
};
enum hipblasOperation_t { HIPBLAS_OP_N, HIPBLAS_OP_T };
enum hipblasAtomicsMode_t { HIPBLAS_ATOMICS_NOT_ALLOWED, HIPBLAS_ATOMICS_ALLOWED };
enum hipblasComputeType_t { HIPBLAS_COMPUTE_32F };
enum hipblasGemmAlgo_t { HIPBLAS_GEMM_DEFAULT };

const char* hipblasStatusToString(hipblasStatus_t status);
hipblasStatus_t hipblasCreate(hipblasHandle_t* handle);
hipblasStatus_t hipblasDestroy(hipblasHandle_t handle);
hipblasStatus_t hipblasSetStream(hipblasHandle_t handle, hipStream_t stream);
hipblasStatus_t hipblasSetAtomicsMode(hipblasHandle_t handle, hipblasAtomicsMode_t mode);
hipblasStatus_t hipblasSetWorkspace(hipblasHandle_t handle, void* workspace, size_t bytes);
hipblasStatus_t hipblasGemmEx(hipblasHandle_t handle, hipblasOperation_t a_op,
                              hipblasOperation_t b_op, int m, int n, int k, const void* alpha,
                              const void* a, hipDataType a_type, int lda, const void* b,
                              hipDataType b_type, int ldb, const void* beta, void* c,
                              hipDataType c_type, int ldc, hipblasComputeType_t compute_type,
                              hipblasGemmAlgo_t algorithm);
