#pragma once

#include <string_view>
#include <vector>
#include "weft/bench/profile/trace.h"
#include "weft/bench/results/result.h"

namespace weft::bench {

/// Keeps each op of a device for as long as it lives.
class OpRecorder final : public Profiler {
 public:
  explicit OpRecorder(Device& device, Trace* trace = nullptr);
  OpRecorder(const OpRecorder&) = delete;
  OpRecorder& operator=(const OpRecorder&) = delete;
  ~OpRecorder() override;

  void add(const ProfileEvent& event) override;

  // These two know a training step by its last ops, which are named "… update".
  u64 training_steps() const;
  /// Forgets what has run since the last step, such as validation.
  void drop_since_last_step();

  /// In the order of their first calls. An op that each step runs twice is there twice, the second
  /// as "NAME 2". Any other is there once, however seldom or unevenly it ran.
  std::vector<OpTotal> totals(u64 steps) const;

 private:
  Device& device_;
  Trace* trace_;
  std::vector<ProfileEvent> events_;
};

}  // namespace weft::bench
