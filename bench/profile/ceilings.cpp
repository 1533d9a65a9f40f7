#include "weft/bench/profile/ceilings.h"

#include <atomic>
#include <limits>

#include "bench_kernels.h"
#include "weft/bench/verify/arithmetic_cpu.h"
#include "weft/ops/elementwise/elementwise.h"
#include "weft/runtime/profiler.h"

namespace weft::bench {
namespace {

/// Anything else on the machine can only slow a ceiling, so the best try counts.
double best_seconds(Device& device, int tries, FunctionRef<void()> work) {
  double best = std::numeric_limits<double>::infinity();
  for (int attempt = 0; attempt < tries; ++attempt) {
    device.synchronize();
    const double start = now_seconds();
    work();
    device.synchronize();
    best = std::min(best, now_seconds() - start);
  }
  return best;
}

double copy_bandwidth(Device& device) {
  const u64 bytes =
      std::min({u64{256} << 20, device.status().free_bytes / 4, device.info().max_buffer_bytes});
  const Tensor source = zeros(device, 1, bytes / Tensor::kElementBytes);
  const Tensor target = zeros(device, 1, source.size());
  // Threads that have slept can take a tenth of a second to get a core each again.
  constexpr double kSecondsOfTries = 0.3;
  double best = std::numeric_limits<double>::infinity();
  for (const double end = now_seconds() + kSecondsOfTries; now_seconds() < end;)
    best = std::min(best, best_seconds(device, 2, [&] { copy(device, source, target); }));
  return 2 * static_cast<double>(bytes) / best;
}

Burst fma_host_burst(Threads& threads, double seconds) {
  std::atomic<double> flops = 0;
  const double start = now_seconds();
  // A thread that starts late stops with the others, so it cannot stretch the time.
  threads.run(threads.count(), [&](u64) {
    constexpr u64 kRoundsBetweenLooks = 8192;
    double done = 0;
    do {
      done += spin_fma(kRoundsBetweenLooks);
    } while (now_seconds() - start < seconds);
    flops += done;
  });
  return {flops, now_seconds() - start};
}

}  // namespace

Burst fma_kernel_burst(Device& device, double seconds) {
  constexpr u32 kMostRounds = 1 << 24;
  const Grid grid{16 * u64{std::max(device.info().compute_units, 1U)}, kMaxGroupSize};
  const Tensor sums = make_tensor(device, grid.groups, grid.group_size);
  const auto run = [&](u32 rounds) {
    return device.time([&] {
      launch(device, bench_kernels(), "fma_chains", grid, {sums, 0.5F, rounds});
    });
  };
  run(8);
  for (u32 rounds = 64;; rounds *= 2) {
    const Burst burst{32.0 * rounds * static_cast<double>(sums.size()), run(rounds)};
    if (burst.seconds >= seconds / 2 || rounds == kMostRounds) return burst;
  }
}

Burst fma_burst(Device& device, double seconds) {
  if (device.info().is_gpu) return fma_kernel_burst(device, seconds);
  if (device.info().compute_units == device.threads().count())
    return fma_host_burst(device.threads(), seconds);
  // An OpenCL driver for the CPU has threads of its own, however many prepare the input.
  return fma_host_burst(*make_threads(device.info().compute_units), seconds);
}

Ceilings measure_ceilings(Device& device) {
  Ceilings ceilings{.bytes_per_second = copy_bandwidth(device)};
  for (int attempt = 0; attempt < 5; ++attempt) {
    const Burst burst = fma_burst(device, 0.02);
    ceilings.flops_per_second = std::max(ceilings.flops_per_second, burst.flops / burst.seconds);
  }
  constexpr int kQueued = 100;
  const Tensor one = zeros(device, 1, 1);
  const auto tiny_op = [&] { scale_add(device, 1, one, 1, one); };
  ceilings.round_trip_seconds = best_seconds(device, 50, tiny_op);
  const auto queue_many = [&] {
    for (int op = 0; op < kQueued; ++op) tiny_op();
  };
  ceilings.launch_seconds = best_seconds(device, 3, queue_many) / kQueued;
  return ceilings;
}

}  // namespace weft::bench
