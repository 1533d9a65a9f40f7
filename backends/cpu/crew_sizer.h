#pragma once

#include <functional>

#include "weft/runtime/base.h"

namespace weft::cpu {

/// Finds how many threads run a repeated step fastest, by timing it. A short step passes its
/// weights from core to core, and between far cores, as on two chiplets, that can cost more than
/// they add. The bits are the same on any number, so the choice may change at any step.
class CrewSizer {
 public:
  explicit CrewSizer(u32 most) : most_(most), held_(most), size_(most) {}

  /// The threads for the next step.
  u32 size() const { return size_; }
  void observe(double step_seconds);

 private:
  void end_window(double mean);

  u32 most_;
  u32 held_;
  u32 size_;  ///< Not held_ while a rival is on trial.
  bool grows_ = true;
  double held_mean_ = 0;
  double loser_mean_ = 0;
  u64 windows_to_trial_ = 1;
  u64 steps_ = 0;
  double seconds_ = 0;
};

/// The most threads that take part in the loops that this thread leads.
extern thread_local u32 crew_limit;

/// `step`, run each time on as many of `threads` as a CrewSizer advises.
std::function<void()> on_fastest_crew(std::function<void()> step, u32 threads);

}  // namespace weft::cpu
