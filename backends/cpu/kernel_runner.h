#pragma once

#include "weft/runtime/kernel.h"
#include "weft/runtime/threads.h"

namespace weft::cpu {

/// Runs a kernel's host form, each group on one thread. Throws if the items of a group do not all
/// pass the same number of barriers.
void run_kernel(Threads& threads, const KernelEntry& kernel, Grid grid, const Argument* arguments);

}  // namespace weft::cpu
