#pragma once

#include <functional>

#include "weft/bench/results/result.h"
#include "weft/bench/workloads/subject.h"

namespace weft::bench {

struct TimingContext {
  Device& device;
  Device& host;  ///< The CPU, for its clock.
  /// Alternates the work with the FMA loop, so that both meet the same clock and the same load.
  bool against_fma_peak = false;
  FunctionRef<void()> between_runs;
};

/// What time_subject leaves for its caller.
struct Timed {
  std::vector<double> peaks;  ///< The FMA loop's median FLOP/s during each run, if it ran.
};

/// Warms up, times the runs, and fills in the result's times and clocks.
Timed time_subject(Subject& subject, const Timing& timing, const TimingContext& context,
                   Result& result);

}  // namespace weft::bench
