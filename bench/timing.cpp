#include "weft/bench/timing.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "weft/bench/profile/ceilings.h"
#include "weft/bench/results/statistics.h"
#include "weft/runtime/profiler.h"
#include "weft/support/machine.h"

namespace weft::bench {
namespace {

using CountedRounds = std::vector<const Round*>;

/// The mean of the readings that the system gave.
Figure mean_over(const CountedRounds& rounds, FunctionRef<Figure(const Round&)> reading_of) {
  double sum = 0;
  double count = 0;
  for (const Round* round : rounds) {
    const Figure reading = reading_of(*round);
    sum += reading.value_or(0);
    count += reading ? 1 : 0;
  }
  return count > 0 ? sum / count : Figure();
}

void add_queued(DeviceStatus& sum, const DeviceStatus& before, DeviceStatus after) {
  after.launches += sum.launches - before.launches;
  after.uploaded_bytes += sum.uploaded_bytes - before.uploaded_bytes;
  after.waits += sum.waits - before.waits;
  after.waited_seconds += sum.waited_seconds - before.waited_seconds;
  sum = after;
}

void report_times(const CountedRounds& rounds, Result& result) {
  result.run_seconds.clear();
  result.run_samples.clear();
  std::vector<double> calls;
  for (const Round* round : rounds) {
    result.run_seconds.push_back(round->seconds);
    result.run_samples.push_back(round->samples);
    calls.insert(calls.end(), round->call_seconds.begin(), round->call_seconds.end());
  }
  if (!calls.empty()) {
    result.p50_seconds = percentile(calls, 0.5);
    result.p99_seconds = percentile(calls, 0.99);
  }
  const Case& spec = result.spec;
  const std::vector<double> seconds = sample_seconds_of(result);
  const Interval sample = median_of(seconds);
  const auto set = [&](Figure& median, Figure& sd, double value) {
    median = value;
    sd = sample.bounded() ? value * standard_deviation(seconds) / sample.value : Figure();
  };
  const Interval step = sample.times(std::max<u64>(spec.samples_in_step(), 1));
  set(result.step_seconds, result.step_seconds_sd, step.value);
  store(step, result.step_seconds, result.step_seconds_low, result.step_seconds_high);
  if (spec.samples_in_step() > 0)
    set(result.samples_per_second, result.samples_per_second_sd, 1 / sample.value);
  if (spec.mode == kQualityMode) result.quality_seconds = step.value;
  if (spec.mode == "train")
    set(result.epoch_seconds, result.epoch_seconds_sd, sample.value * spec.samples);
}

void report_readings(const CountedRounds& rounds, Result& result) {
  const auto mean = [&](auto DeviceStatus::*reading) {
    return mean_over(rounds, [&](const Round& round) { return Figure(round.status.*reading); });
  };
  result.cpu_clock_mhz = mean_over(rounds, [](const Round& round) { return round.host_clock_mhz; });
  result.core_clock_mhz = result.gpu ? mean(&DeviceStatus::core_clock_mhz) : result.cpu_clock_mhz;
  result.memory_clock_mhz = mean(&DeviceStatus::memory_clock_mhz);
  result.control_flops_per_second.clear();
  std::vector<double> trips;
  for (const Round* round : rounds) {
    if (const Figure rate = round->control_flops_per_second)
      result.control_flops_per_second.push_back(*rate);
    if (const Figure trip = round->control_round_trip_seconds) trips.push_back(*trip);
  }
  result.control_round_trip_seconds = trips.empty() ? Figure() : percentile(trips, 0.5);
  if (!result.joules_per_sample) result.power_watts = mean(&DeviceStatus::power_watts);
  result.peak_memory_bytes = rounds.back()->status.allocated_bytes;
  // Each run on a queue ends with a wait.
  if (rounds.back()->status.waits == 0) return;
  const auto steps = static_cast<double>(result.steps_per_run);
  result.launches_per_step = mean(&DeviceStatus::launches).value_or(0) / steps;
  result.uploaded_bytes_per_step = mean(&DeviceStatus::uploaded_bytes).value_or(0) / steps;
  result.waits_per_step = mean(&DeviceStatus::waits).value_or(0) / steps;
  result.host_busy_share = mean_over(rounds, [](const Round& round) {
    return Figure(std::max(1 - round.status.waited_seconds / round.seconds, 0.0));
  });
}

}  // namespace

void Rounds::warm_up(Subject& subject, const Device& device) {
  if (spec_.mode == kQualityMode) {
    steps_ = 1;
  } else if (timing_.steps > 0) {
    // The warm-up is fixed too, so that every device ends on the same step.
    steps_ = timing_.steps;
    subject.run(ceil_div(steps_, 2));
  } else {
    const bool calibrates = steps_ == 0;
    for (u64 steps = 1; steps_ == 0; steps *= 2) {
      const double start = now_seconds();
      subject.run(steps);
      const double share = (now_seconds() - start) / timing_.seconds;
      if (share >= 0.25) steps_ = std::max<u64>(std::llround(steps / share), 1);
    }
    // A card raises its clocks after a rest, and records a graph for each length that it meets.
    if (device.info().is_gpu) {
      subject.run(steps_);
    } else if (!calibrates) {
      subject.run(ceil_div(steps_, 4));
    }
  }
}

const Round& Rounds::take(Subject& subject, const TimingContext& context) {
  Device& device = context.device;
  const u32 cores = usable_cores();
  const double warmup_start = now_seconds();
  warm_up(subject, device);
  if (rounds_.empty()) warmup_seconds_ = now_seconds() - warmup_start;

  // A run is timed whole, in slices between bursts of the FMA loop, or call by call for latency.
  constexpr u64 kSlicesBetweenBursts = 8;
  const bool each_call = spec_.mode == "predict";
  const u64 slice = each_call                  ? 1
                    : context.against_fma_peak ? ceil_div(steps_, kSlicesBetweenBursts)
                                               : steps_;
  Round round;
  if (each_call) round.call_seconds.reserve(steps_);
  std::vector<double> bursts;
  const DeviceStatus first = subject.status(device);
  DeviceStatus before = first;
  const HostCounters counters = read_host_counters();
  for (u64 done = 0; done < steps_; done += slice) {
    const double start = now_seconds();
    round.samples += subject.run(std::min(slice, steps_ - done));
    const double seconds = now_seconds() - start;
    round.seconds += seconds;
    if (each_call) round.call_seconds.push_back(seconds);
    if (!context.against_fma_peak) continue;
    add_queued(round.status, before, subject.status(device));
    const Burst burst = fma_burst(device, std::min(seconds, 0.02));
    bursts.push_back(burst.flops / burst.seconds);
    before = subject.status(device);
  }
  const bool never_sleeps = device.host() != nullptr && spec_.ranks < 2;
  Disturbance& found = round.disturbance =
      host_disturbance(counters, read_host_counters(), cores, never_sleeps);
  if (never_sleeps) {
    for (int attempt = 0; attempt < 3; ++attempt) {
      const Burst burst = fma_burst(device, 0.0005);
      round.control_flops_per_second =
          std::max(round.control_flops_per_second.value_or(0), burst.flops / burst.seconds);
    }
    round.control_round_trip_seconds = core_round_trip(device.threads());
  }
  add_queued(round.status, before, subject.status(device));
  if (device.info().is_gpu) found.throttled = first.throttled || round.status.throttled;
  found.throttled = found.throttled && context.throttling_disturbs;
  found.card_shared =
      std::max(first.processes, round.status.processes) > std::max<u64>(spec_.ranks, 1);
  round.host_clock_mhz = context.host.status().core_clock_mhz;
  if (!bursts.empty()) round.fma_peak = percentile(bursts, 0.5);
  return add(std::move(round));
}

Rounds Rounds::again() const {
  Rounds fresh(spec_, timing_);
  fresh.steps_ = steps_;
  return fresh;
}

u64 Rounds::clean_rounds() const { return std::ranges::count_if(rounds_, &Round::clean); }

bool Rounds::wants_more() const {
  const u64 runs = timing_.runs;
  if (rounds_.size() < runs) return true;
  const u64 left = 2 * runs - rounds_.size();
  return left > 0 && clean_rounds() < runs && 2 * (clean_rounds() + left) > runs;
}

std::vector<const Round*> Rounds::counted() const {
  CountedRounds kept;
  for (const Round& round : rounds_) kept.push_back(&round);
  const u64 asked = std::min<u64>(timing_.runs, kept.size());
  std::ranges::stable_sort(kept, {}, [](const Round* round) {
    return round->clean() ? -2 : -round->disturbance.cpu_share;
  });
  kept.resize(2 * clean_rounds() > asked ? clean_rounds() : asked);
  std::ranges::sort(kept);
  return kept;
}

void Rounds::report(Result& result) const {
  const CountedRounds kept = counted();
  result.steps_per_run = steps_;
  result.warmup_seconds = warmup_seconds_;
  report_times(kept, result);
  report_readings(kept, result);

  Disturbance all{
      mean_over(kept, [](const Round& round) { return round.disturbance.cpu_share; }).value_or(1),
      mean_over(kept, [](const Round& round) {
        return round.disturbance.steal_share;
      }).value_or(0)};
  result.cpu_share = all.cpu_share;
  result.steal_share = all.steal_share;
  result.disturbed_runs = rounds_.size() - clean_rounds();
  const auto disturbed = std::ranges::find_if_not(kept, &Round::clean);
  result.disturbed = disturbed != kept.end();
  result.disturbance = result.disturbed ? all.cause() : "";
  if (result.disturbed && result.disturbance.empty())
    result.disturbance = (*disturbed)->disturbance.cause();
}

DeviceStatus keep_running(Subject& subject, const Device& device, u64 steps, double seconds,
                          FunctionRef<void()> between_steps, Result& result) {
  EnergyMeter meter(device.info().is_gpu);
  DeviceStatus status = device.status();
  const HostCounters before = read_host_counters();
  meter.read(status, before.clock);
  bool throttled = false;
  u64 samples = 0;
  double elapsed = 0;
  while (elapsed < seconds) {
    between_steps();
    samples += subject.run(steps);
    status = device.status();
    elapsed = now_seconds() - before.clock;
    meter.read(status, before.clock + elapsed);
    throttled = throttled || status.throttled;
  }
  if (const Figure joules = meter.joules()) {
    result.joules_per_sample = *joules / static_cast<double>(samples);
    result.power_watts = *joules / elapsed;
    result.energy_source = meter.source();
  }
  status.throttled =
      device.info().is_gpu ? throttled : read_host_counters().throttlings > before.throttlings;
  return status;
}

}  // namespace weft::bench
