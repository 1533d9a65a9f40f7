// The kernel dialect in HIP, whose runtime header spells all it needs as CUDA does.
#pragma once

#include <hip/hip_runtime.h>

#include "weft/runtime/dialect/cuda.h"
