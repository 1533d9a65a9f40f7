#pragma once

#include "weft/runtime/host.h"

namespace weft::cpu {

/// On `threads`, or on the calling thread if that is null.
void gemm(const HostGemm& problem, Threads* threads);

/// The instruction set that run-time dispatch chose, such as "AVX2".
const char* instruction_set();

}  // namespace weft::cpu
