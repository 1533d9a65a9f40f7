#include "weft/bench/profile/device_idle.h"

#include <algorithm>
#include "bench_kernels.h"
#include "weft/bench/timing.h"
#include "weft/runtime/profiler.h"
#include "weft/support/fail.h"
#include "weft/support/units.h"

namespace weft::bench {
namespace {

/// Keeps one small work-group spinning for about so long, which leaves the host its cores and a
/// card its power.
class QueueHolder {
 public:
  QueueHolder(Device& device, double seconds)
      : device_(device), sums_(make_tensor(device, 1, kItems)) {
    const auto with_rounds = [&](double rounds) {
      hold_ = device.record([this, rounds = static_cast<u32>(rounds)] {
        launch(device_, bench_kernels(), "fma_chains", {1, kItems}, {sums_, 0.5F, rounds});
      });
      return alone();
    };
    constexpr double kMostRounds = 1 << 30;
    with_rounds(8);
    for (double rounds = 8; rounds < kMostRounds;) {
      const double taken = with_rounds(rounds);
      if (taken >= seconds) break;
      rounds *= std::clamp(1.1 * seconds / taken, 1.25, 16.0);
    }
  }

  double around(FunctionRef<void()> work) const {
    device_.synchronize();
    const double start = now_seconds();
    hold_();
    work();
    return now_seconds() - start;
  }

  /// The faster of two tries, since too long a time would pass for the device being idle.
  double alone() const {
    const auto wait = [&] { device_.synchronize(); };
    return std::min(around(wait), around(wait));
  }

 private:
  static constexpr u32 kItems = 32;

  Device& device_;
  Tensor sums_;
  std::function<void()> hold_;
};

/// The device's time for a step, over `steps` or more that are queued `burst` at a time.
double held_step_seconds(Subject& subject, Device& device, const Result& result, u64 steps,
                         u64 burst) {
  // A card that drives a screen may end a kernel that runs for seconds.
  constexpr double kLongestHold = 0.5;
  const double host_seconds = result.step_seconds.value_or(0) * result.host_busy_share.value_or(1);
  const QueueHolder holder(device, std::min(1.25 * host_seconds * burst, kLongestHold));
  // A burst of a new length may have to be recorded first.
  subject.run(burst);
  const double held_before = holder.alone();
  double seconds = 0;
  u64 samples = 0;
  const u64 bursts = ceil_div(steps, burst);
  for (u64 i = 0; i < bursts; ++i) seconds += holder.around([&] { samples += subject.run(burst); });
  seconds -= std::min(held_before, holder.alone()) * bursts;
  return seconds / samples * std::max<u64>(result.spec.batch_size, 1);
}

}  // namespace

void measure_device_idle(Subject& subject, Device& device, Result& result) {
  if (!result.host_busy_share) return;
  const double step = result.step_seconds.value_or(0);
  // Long bursts spread what a run costs once, and short ones fit any queue. Each can only overstate
  // the device's time.
  double own = step;
  const u64 steps = ceil_div(result.steps_per_run, 4);
  for (const u64 burst : {64, 8, 1}) {
    if (burst <= steps)
      own = std::min(own, held_step_seconds(subject, device, result, steps, burst));
  }
  // While the host waits for the device, the device has work.
  const double idle = std::min(1 - own / step, result.host_busy_share.value_or(1));
  constexpr double kHostBoundShare = 0.2;
  result.device_idle_share = idle;
  result.host_bound = idle >= kHostBoundShare;
}

Result measure_queue(Device& device, Workload workload) {
  Result result{.spec = {.workload = workload.name}};
  reconcile(result.spec, workload);
  workload.data = generate(workload.recipe, device.threads());
  const auto subject = make_network_subject(device, workload, result.spec.mode);
  Rounds rounds(result.spec, {.runs = 1});
  rounds.take(*subject, {device, device});
  rounds.report(result);
  measure_device_idle(*subject, device, result);
  return result;
}

std::string queue_text(const Result& result) {
  if (!result.launches_per_step || !result.device_idle_share) return "";
  return fmt::format(
      "At full speed a step has {} launches, {} uploaded and {} waits. The host is busy for {} of "
      "it, and the device waits on the host for at least {}.{}",
      with_prefix(*result.launches_per_step),
      with_prefix(result.uploaded_bytes_per_step.value_or(0), "B"),
      with_prefix(result.waits_per_step.value_or(0)),
      as_percent(result.host_busy_share.value_or(0)), as_percent(*result.device_idle_share),
      result.host_bound ? " This result is host-bound, so it understates the device." : "");
}

}  // namespace weft::bench
