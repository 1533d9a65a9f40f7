#include "weft/bench/timing.h"

#include <cmath>

#include "weft/bench/profile/ceilings.h"
#include "weft/bench/profile/device_idle.h"
#include "weft/bench/results/statistics.h"
#include "weft/runtime/profiler.h"

namespace weft::bench {
namespace {

/// Returns the steps for one run.
u64 warm_up(Subject& subject, const Timing& timing) {
  // With fixed steps the warm-up is fixed too, so that every device ends on the same step.
  if (timing.steps > 0) {
    subject.run(ceil_div(timing.steps, 2));
    return timing.steps;
  }
  for (u64 steps = 1;; steps *= 2) {
    const double start = now_seconds();
    subject.run(steps);
    const double seconds = now_seconds() - start;
    if (seconds >= timing.seconds / 4)
      return std::max<u64>(std::llround(static_cast<double>(steps) * timing.seconds / seconds), 1);
  }
}

/// The mean of the readings that the system gave.
class Readings {
 public:
  void add(Figure reading) {
    sum_ += reading.value_or(0);
    count_ += reading ? 1 : 0;
  }
  Figure mean() const { return count_ > 0 ? Figure(sum_ / count_) : Figure(); }

 private:
  double sum_ = 0;
  double count_ = 0;
};

void summarise_runs(Result& result) {
  const Case& spec = result.spec;
  std::vector<double> seconds_for_sample;
  for (std::size_t run = 0; run < result.run_seconds.size(); ++run)
    seconds_for_sample.push_back(result.run_seconds[run] / result.run_samples[run]);
  const Spread sample = trimmed_spread(seconds_for_sample);
  const auto set = [&](Figure& mean, Figure& sd, double value) {
    mean = value;
    if (seconds_for_sample.size() > 1) sd = value * sample.sd / sample.mean;
  };
  set(result.step_seconds, result.step_seconds_sd, sample.mean * std::max<u64>(spec.batch_size, 1));
  if (spec.batch_size > 0)
    set(result.samples_per_second, result.samples_per_second_sd, 1 / sample.mean);
  if (spec.mode != "train") return;
  set(result.epoch_seconds, result.epoch_seconds_sd, sample.mean * spec.samples);
  result.derived.emplace_back("epoch_seconds");
}

}  // namespace

Timed time_subject(Subject& subject, const Timing& timing, const TimingContext& context,
                   Result& result) {
  const double warmup_start = now_seconds();
  const u64 steps = result.steps_per_run = warm_up(subject, timing);
  result.warmup_seconds = now_seconds() - warmup_start;

  // A run is timed whole, in slices between bursts of the FMA loop, or call by call for latency.
  constexpr u64 kSlicesBetweenBursts = 8;
  const bool each_call = result.spec.mode == "predict";
  u64 slice = context.against_fma_peak ? ceil_div(steps, kSlicesBetweenBursts) : steps;
  if (each_call) slice = 1;
  std::vector<double> slice_seconds;
  slice_seconds.reserve(timing.runs * ceil_div(steps, slice));

  Timed timed;
  QueueTotals queue;
  Readings core;
  Readings memory;
  Readings host;
  Readings power;
  for (u64 run = 0; run < timing.runs; ++run) {
    context.between_runs();
    double& seconds = result.run_seconds.emplace_back();
    u64& samples = result.run_samples.emplace_back();
    std::vector<double> bursts;
    DeviceStatus before = context.device.status();
    for (u64 done = 0; done < steps; done += slice) {
      const double start = now_seconds();
      samples += subject.run(std::min(slice, steps - done));
      seconds += slice_seconds.emplace_back(now_seconds() - start);
      if (!context.against_fma_peak) continue;
      queue.add(before, context.device.status());
      const Burst burst = fma_burst(context.device, std::min(slice_seconds.back(), 0.02));
      before = context.device.status();
      bursts.push_back(burst.flops / burst.seconds);
    }
    if (context.against_fma_peak) timed.peaks.push_back(percentile(bursts, 0.5));
    const DeviceStatus status = context.device.status();
    queue.add(before, status);
    if (result.gpu) core.add(status.core_clock_mhz);
    memory.add(status.memory_clock_mhz);
    power.add(status.power_watts);
    host.add(context.host.status().core_clock_mhz);
    result.peak_memory_bytes = std::max(result.peak_memory_bytes, status.allocated_bytes);
  }

  summarise_runs(result);
  if (context.device.host() == nullptr) queue.report(result);
  if (each_call) {
    result.p50_seconds = percentile(slice_seconds, 0.5);
    result.p99_seconds = percentile(slice_seconds, 0.99);
  }
  result.core_clock_mhz = (result.gpu ? core : host).mean();
  result.memory_clock_mhz = memory.mean();
  result.cpu_clock_mhz = host.mean();
  result.power_watts = power.mean();
  result.last_loss = subject.loss();
  return timed;
}

}  // namespace weft::bench
