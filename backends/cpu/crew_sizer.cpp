#include "weft/backends/cpu/crew_sizer.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "weft/runtime/profiler.h"

namespace weft::cpu {

thread_local u32 crew_limit = ~u32{0};

void CrewSizer::observe(double step_seconds) {
  // After a change, the first steps wake helpers and move data between caches.
  constexpr u64 kStepsToSettle = 4;
  constexpr u64 kFewestSteps = 8;
  constexpr double kWindowSeconds = 3e-3;
  if (++steps_ <= kStepsToSettle) return;
  seconds_ += step_seconds;
  const u64 timed = steps_ - kStepsToSettle;
  if (timed < kFewestSteps || seconds_ < kWindowSeconds) return;
  end_window(seconds_ / static_cast<double>(timed));
  steps_ = 0;
  seconds_ = 0;
}

void CrewSizer::end_window(double mean) {
  constexpr double kClearWin = 0.9;
  if (size_ != held_) {
    // Fewer threads must win clearly, and a loser waits until its trials cost about a percent.
    const double ratio = mean / held_mean_;
    if (ratio < (size_ < held_ ? kClearWin : 1)) {
      held_ = size_;
      loser_mean_ = held_mean_;
      windows_to_trial_ = 2;
    } else {
      size_ = held_;
      loser_mean_ = mean;
      grows_ = !grows_;
      windows_to_trial_ = static_cast<u64>(std::clamp(60 * (ratio - 1), 12.0, 60.0));
    }
    return;
  }
  held_mean_ = mean;
  constexpr double kShortStep = 2e-3;
  // Threads move between cores, so a holder that falls behind the last loser is tried at once.
  if (--windows_to_trial_ > 0 && mean * kClearWin < loser_mean_) return;
  windows_to_trial_ = 1;
  if (held_ == most_ && mean > kShortStep) return;
  grows_ = held_ == 1 || (grows_ && held_ < most_);
  size_ = grows_ ? std::min(2 * held_, most_) : (held_ + 1) / 2;
}

std::function<void()> on_fastest_crew(std::function<void()> step, u32 threads) {
  if (threads == 1) return step;
  return [step = std::move(step), sizer = CrewSizer(threads)]() mutable {
    u32 outer = std::exchange(crew_limit, sizer.size());
    const auto restore = [](const u32* limit) { crew_limit = *limit; };
    const std::unique_ptr<u32, decltype(restore)> scope(&outer, restore);
    const double start = now_seconds();
    step();
    sizer.observe(now_seconds() - start);
  };
}

}  // namespace weft::cpu
