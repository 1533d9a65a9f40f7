#include "weft/bench/profile/ceilings.h"

#include <atomic>
#include <fstream>
#include <limits>

#include "bench_kernels.h"
#include "weft/bench/verify/arithmetic_cpu.h"
#include "weft/ops/dense/dense.h"
#include "weft/ops/dense/halves.h"
#include "weft/ops/elementwise/elementwise.h"
#include "weft/runtime/profiler.h"
#include "weft/runtime/registry.h"
#include "weft/support/fail.h"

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

/// Of a buffer that no cache holds.
u64 large_bytes(const Device& device) {
  return std::min({u64{256} << 20, device.status().free_bytes / 4, device.info().max_buffer_bytes});
}

double copy_bandwidth(Device& device) {
  const u64 bytes = large_bytes(device);
  const Tensor source = zeros(device, 1, bytes / Tensor::kElementBytes);
  const Tensor target = zeros(device, 1, source.size());
  // Threads that have slept can take a tenth of a second to get a core each again.
  constexpr double kSecondsOfTries = 0.3;
  double best = std::numeric_limits<double>::infinity();
  for (const double end = now_seconds() + kSecondsOfTries; now_seconds() < end;)
    best = std::min(best, best_seconds(device, 2, [&] { copy(device, source, target); }));
  return 2 * static_cast<double>(bytes) / best;
}

/// Of changing a buffer in place, again and again. Nothing moves more bytes in a second, since a
/// copy also reads the lines that it writes.
double bandwidth_within(Device& device, u64 bytes) {
  const Tensor values = zeros(device, 1, bytes / Tensor::kElementBytes);
  const u64 passes = std::clamp<u64>((u64{128} << 20) / bytes, 1, device.host() ? 4096 : 64);
  const u64 each = values.size() / device.threads().count() / 64 * 64;
  const std::function<void()> on_queue = device.record([&] {
    for (u64 pass = 0; pass < passes; ++pass) scale_add(device, 1, values, 1, values);
  });
  const auto on_host = [&](u64 thread) {
    sweep_floats(values.host_data<float>() + thread * each, each, passes);
  };
  const double seconds = best_seconds(device, 8, [&] {
    device.host() ? device.threads().run(device.threads().count(), on_host) : on_queue();
  });
  const u64 swept = device.host() ? each * device.threads().count() : values.size();
  return 2 * static_cast<double>(swept * Tensor::kElementBytes * passes) / seconds;
}

/// A CPU's, with room for each thread's share. On AMD's, sysconf gives the last cache of all dies.
std::vector<Ceiling> host_caches(u64 threads) {
  std::vector<Ceiling> caches;
  for (int index = 0;; ++index) {
    const std::string folder = fmt::format("/sys/devices/system/cpu/cpu0/cache/index{}/", index);
    std::string type;
    u64 kibibytes = 0;
    std::ifstream(folder + "type") >> type;
    if (!(std::ifstream(folder + "size") >> kibibytes)) return caches;
    if (type == "Instruction") continue;
    caches.push_back({fmt::format("L{}", caches.size() + 1), 0,
                      kibibytes * 1024 * (caches.size() < 2 ? threads : 1)});
  }
}

std::vector<Ceiling> memory_levels(Device& device) {
  // An OpenCL driver for the CPU has the same caches.
  if (!device.info().is_gpu && device.info().backend != "cpu")
    return memory_levels(*open_device("cpu"));
  const u64 large = large_bytes(device);
  const Ceiling memory{"memory", bandwidth_within(device, large), device.info().memory_bytes};
  std::vector<Ceiling> levels;
  for (Ceiling& cache :
       device.host() ? host_caches(device.threads().count()) : std::vector<Ceiling>()) {
    const u64 below = levels.empty() ? 0 : levels.back().capacity_bytes;
    // Other machines on the same host may hold much of the last cache.
    const u64 tried = std::min(cache.capacity_bytes / 2, levels.empty() ? large : 4 * below);
    if (tried <= below || tried >= large) continue;
    cache.per_second = bandwidth_within(device, tried);
    levels.push_back(cache);
  }
  if (levels.empty()) {
    // Where the caches' sizes are not known, they show as the sizes that are clearly faster.
    Ceiling cache{"cache", memory.per_second, u64{1} << 20};
    for (u64 bytes = u64{1} << 20; bytes < large; bytes *= 4) {
      const double rate = bandwidth_within(device, bytes);
      if (rate > 1.3 * memory.per_second)
        cache = {"cache", std::max(cache.per_second, rate), bytes};
    }
    levels.push_back(cache);
  }
  levels.push_back(memory);
  return levels;
}

/// Matrix units have no loop that every vendor shares, so their ceiling is a large product's rate.
double product_rate(Device& device) {
  const u64 size = device.info().is_gpu ? 4096 : 512;
  const Tensor product = make_tensor(device, size, size);
  const Tensor floats = make_tensor(device, size, size);
  fill(device, floats, 0.01F);
  const Tensor factor = as_factor(device, floats);
  return 2.0 * size * size * size /
         best_seconds(device, 20, [&] { matmul(device, factor, factor, product); });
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

Figure core_round_trip(Threads& threads) {
  if (threads.count() < 2) return {};
  constexpr u64 kWarm = 100;
  constexpr u64 kTurns = kWarm + 1000;
  alignas(128) std::atomic<u64> turn = 0;
  const double deadline = now_seconds() + 0.002;
  double start = 0;
  Figure seconds;
  threads.run(2, [&](u64 side) {
    for (u64 own = side; own <= kTurns; own += 2) {
      for (u32 looks = 1; turn.load(std::memory_order_acquire) != own; ++looks) {
        if (looks % 4096 == 0 && now_seconds() > deadline) return;
      }
      if (own == kWarm) start = now_seconds();
      if (own == kTurns) seconds = (now_seconds() - start) * 2 / (kTurns - kWarm);
      turn.store(own + 1, std::memory_order_release);
    }
  });
  return seconds;
}

Ceilings measure_ceilings(Device& device, bool with_levels) {
  Ceilings ceilings{{"FMA peak"}, copy_bandwidth(device)};
  double& peak = ceilings.arithmetic.per_second;
  // Short, so that some have the cores to themselves.
  for (int attempt = 0; attempt < 25; ++attempt) {
    const Burst burst = fma_burst(device, 0.003);
    peak = std::max(peak, burst.flops / burst.seconds);
  }
  if (const Precision precision = device.options().precision; precision != Precision::fp32) {
    if (const double rate = product_rate(device); rate > peak)
      ceilings.arithmetic = {fmt::format("{} peak", to_string(precision)), rate};
  }
  if (with_levels) ceilings.levels = memory_levels(device);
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
