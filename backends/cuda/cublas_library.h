// cuBLAS is loaded when it is first needed, so that the plugin runs with the driver alone.
#pragma once

#include <cublas_v2.h>
#include <dlfcn.h>

#include "weft/support/fail.h"

namespace weft::gpu {

/// The handle of the toolkit's major release of cuBLAS or else of 12, or null if neither loads.
void* cublas_library();

/// cuBLAS depends on cuBLASLt, so its handle finds the functions of both.
template <class Function>
Function* cublas_function(const char* name) {
  void* found = dlsym(cublas_library(), name);
  if (found == nullptr) fail(ErrorCode::unavailable, "cuda: this cuBLAS has no {}", name);
  return reinterpret_cast<Function*>(found);
}

}  // namespace weft::gpu

// Each use looks its function up once. Two steps, since the headers rename some by macros.
#define WEFT_CUBLAS(name) WEFT_CUBLAS_RENAMED(name)
#define WEFT_CUBLAS_RENAMED(name)                                                    \
  (*[] {                                                                             \
    static auto* const function = weft::gpu::cublas_function<decltype(name)>(#name); \
    return function;                                                                 \
  }())
