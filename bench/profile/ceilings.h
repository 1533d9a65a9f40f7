#pragma once

#include <vector>

#include "weft/bench/results/result.h"
#include "weft/runtime/device.h"

namespace weft::bench {

/// The most that a device was measured to do.
struct Ceilings {
  /// In the device's precision: FP32 multiply-adds from registers, or else a large matrix product.
  Ceiling arithmetic;
  double copy_bytes_per_second = 0;  ///< Read plus written, in a copy far larger than the caches.
  double launch_seconds = 0;         ///< For each tiny op in a long queue of them.
  double round_trip_seconds = 0;     ///< For a tiny op that is waited for, as under a profiler.
  std::vector<Ceiling> levels;       ///< Each cache, smallest first, and then memory.
};

/// Takes about half a second, and as long again with the levels.
Ceilings measure_ceilings(Device& device, bool with_levels);

/// Some arithmetic, and the time it took.
struct Burst {
  double flops = 0;
  double seconds = 0;
};

/// Runs the FMA loop for about `seconds`: on a CPU on all of the device's host threads, and
/// elsewhere as a kernel.
Burst fma_burst(Device& device, double seconds);
Burst fma_kernel_burst(Device& device, double seconds);

/// The seconds for a value to reach another thread and come back. Absent without two that ran.
Figure core_round_trip(Threads& threads);

}  // namespace weft::bench
