#pragma once

#include <optional>
#include <string>

#include "weft/runtime/base.h"

namespace weft::cpu {

std::string processor_name();
std::optional<double> clock_mhz();
/// The size of one core's second cache, or 0 if the system does not say.
u64 level2_bytes();

/// The machine's memory, or the limit of this process's cgroup if that is less.
u64 memory_limit();
/// What the machine can give now without killing a process, swap included.
u64 memory_available();

}  // namespace weft::cpu
