#pragma once

#include "weft/tests/backends/stand_in/simulator.h"

namespace weft::stand_in {

/// A Loader whose kernels run as their host form on the CPU, which is far quicker than interpreting
/// them. `image` must be the CUDA or HIP form of one of `modules`.
std::shared_ptr<Code> load_host_forms(std::span<const Module* const> modules, const void* image);

}  // namespace weft::stand_in
