#pragma once

#include "weft/runtime/device.h"
#include "weft/runtime/host.h"

namespace weft::cpu {

/// On `threads`, or on the calling thread if that is null. With AVX-512, bf16 needs has_bf16();
/// other instruction sets imitate it, slowly, so that tests can check its logic anywhere.
void gemm(const HostGemm& problem, Threads* threads, Precision precision = Precision::fp32);

/// Whether the processor multiplies bfloat16 itself.
bool has_bf16();

/// The instruction set that run-time dispatch chose, such as "AVX2".
const char* instruction_set();

}  // namespace weft::cpu
