// The kernel dialect in HIP, whose runtime header spells all it needs as CUDA does.
#pragma once

#include <hip/hip_runtime.h>

#include "weft/runtime/dialect/cuda.h"

// At least two waves for each SIMD, or the tiled product would have an MI100's to itself.
#undef KERNEL
#define KERNEL extern "C" __global__ __launch_bounds__(256, 2)
