#pragma once

#include <vector>

#include "weft/bench/results/result.h"
#include "weft/bench/sensors.h"
#include "weft/bench/workloads/subject.h"

namespace weft::bench {

struct TimingContext {
  Device& device;
  Device& host;  ///< The CPU, for its clock.
  /// Alternates the work with the FMA loop, so that both meet the same clock and the same load.
  bool against_fma_peak = false;
  bool throttling_disturbs = true;  ///< Or else it is what is being measured.
};

/// One timed run of a subject.
struct Round {
  double seconds = 0;
  u64 samples = 0;
  Disturbance disturbance;
  DeviceStatus status;  ///< At its end, with the queue's totals for this run alone.
  Figure host_clock_mhz;
  std::vector<double> call_seconds;  ///< When predicting.
  double fma_peak = 0;               ///< The FMA loop's median FLOP/s, if it ran.
  // Fixed work on a CPU, just after the run.
  Figure control_flops_per_second;
  Figure control_round_trip_seconds;

  bool clean() const { return disturbance.cause().empty(); }
};

/// The rounds of one case on one device. Its caller does other work between them, and brings a
/// fresh subject to each, so that they differ as whole benchmarks would.
class Rounds {
 public:
  Rounds(Case spec, const Timing& timing) : spec_(std::move(spec)), timing_(timing) {}

  /// Warms up, and times a round. The first one finds the steps for all.
  const Round& take(Subject& subject, const TimingContext& context);
  const Round& add(Round round) { return rounds_.emplace_back(std::move(round)); }
  /// With the same steps, and no round yet.
  Rounds again() const;

  u64 size() const { return rounds_.size(); }
  u64 steps() const { return steps_; }
  /// Disturbed rounds are repeated, in up to twice the rounds, while enough could still be clean.
  bool wants_more() const;
  /// The clean rounds or, if those are too few, the least disturbed.
  std::vector<const Round*> counted() const;
  /// Fills in the result's times, clocks, counts and disturbance.
  void report(Result& result) const;

 private:
  void warm_up(Subject& subject, const Device& device);
  u64 clean_rounds() const;

  Case spec_;
  Timing timing_;
  u64 steps_ = 0;
  double warmup_seconds_ = 0;
  std::vector<Round> rounds_;
};

/// Keeps the subject running, `steps` at a time, and notes in `result` the energy that it took.
/// Returns the last reading, which is `throttled` if the card or the processor ever was.
DeviceStatus keep_running(Subject& subject, const Device& device, u64 steps, double seconds,
                          FunctionRef<void()> between_steps, Result& result);

}  // namespace weft::bench
