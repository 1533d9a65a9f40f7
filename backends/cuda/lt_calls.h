// cuBLASLt under the names that the shared host code uses.
#pragma once

#include <cublasLt.h>

#include <bit>

#include "weft/backends/cuda/blas_calls.h"

#define WEFT_LT(name) WEFT_CUBLAS(cublasLt##name)
#define WEFT_LT_TYPE(name) cublasLt##name##_t
#define WEFT_LT_CONSTANT(name) CUBLASLT_##name

namespace weft::gpu {

/// Unless it is told, the heuristic takes every matrix to be aligned to 256 bytes. It reads the
/// bias's alignment from its address.
void state_alignments(const ColumnGemm& problem, const auto& limit) {
  const auto alignment = [](const void* matrix) {
    return u32{1} << std::countr_zero(std::bit_cast<u64>(matrix) | 256);
  };
  limit(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment(problem.a));
  limit(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment(problem.b));
  limit(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment(problem.c));
  limit(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment(problem.c));
}

}  // namespace weft::gpu
