// hipBLASLt under the names that the shared host code uses.
#pragma once

// The first chooses the interface of hipBLAS, which the second may include.
// clang-format off
#include "weft/backends/hip/blas_calls.h"
#include <hipblaslt/hipblaslt.h>
// clang-format on

#define WEFT_LT(name) hipblasLt##name
#define WEFT_LT_TYPE(name) hipblasLt##name##_t
#define WEFT_LT_CONSTANT(name) HIPBLASLT_##name

namespace weft::gpu {

/// hipBLASLt has no such preferences.
void state_alignments(const ColumnGemm& /*problem*/, const auto& /*limit*/) {}

}  // namespace weft::gpu
