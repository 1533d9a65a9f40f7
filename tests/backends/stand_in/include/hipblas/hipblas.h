// The few declarations of hipBLAS that Weft uses, for systems that do not package it.
// scripts/check-hipblas builds the same code against the real header.
#pragma once

#include <hip/hip_runtime_api.h>

inline constexpr int hipblasVersionMajor = 0;
inline constexpr int hipblasVersionMinor = 0;
inline constexpr int hipblasVersionPatch = 0;

using hipblasHandle_t = void*;
enum hipblasStatus_t {
  HIPBLAS_STATUS_SUCCESS,
  HIPBLAS_STATUS_ALLOC_FAILED,
  HIPBLAS_STATUS_INVALID_VALUE
};
enum hipblasOperation_t { HIPBLAS_OP_N, HIPBLAS_OP_T };
enum hipblasAtomicsMode_t { HIPBLAS_ATOMICS_NOT_ALLOWED, HIPBLAS_ATOMICS_ALLOWED };

const char* hipblasStatusToString(hipblasStatus_t status);
hipblasStatus_t hipblasCreate(hipblasHandle_t* handle);
hipblasStatus_t hipblasDestroy(hipblasHandle_t handle);
hipblasStatus_t hipblasSetStream(hipblasHandle_t handle, hipStream_t stream);
hipblasStatus_t hipblasSetAtomicsMode(hipblasHandle_t handle, hipblasAtomicsMode_t mode);
hipblasStatus_t hipblasSgemm(hipblasHandle_t handle, hipblasOperation_t transpose_a,
                             hipblasOperation_t transpose_b, int m, int n, int k,
                             const float* alpha, const float* a, int lda, const float* b, int ldb,
                             const float* beta, float* c, int ldc);
