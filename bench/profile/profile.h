#pragma once

#include <string>
#include <vector>

#include "weft/bench/profile/ceilings.h"
#include "weft/bench/profile/trace.h"
#include "weft/bench/results/describe.h"
#include "weft/bench/results/result.h"

namespace weft::bench {

/// Sums up each op of a device for as long as it lives.
class OpRecorder final : public Profiler {
 public:
  explicit OpRecorder(Device& device, Trace* trace = nullptr);
  OpRecorder(const OpRecorder&) = delete;
  OpRecorder& operator=(const OpRecorder&) = delete;
  ~OpRecorder() override;

  void add(const ProfileEvent& event) override;

  /// In the order of a step. An op that a step runs twice is there twice, the second as "NAME 2".
  /// Validation in the midst of training is left out.
  std::vector<OpTotal> totals() const;

 private:
  struct Entry {
    std::string_view name;
    u64 last_step = 0;
    OpTotal total;
  };

  Device& device_;
  Trace* trace_;
  std::vector<Entry> entries_;
  u64 step_ = 0;
  bool training_ = false;
  bool just_shuffled_ = false;
  bool validating_ = false;
};

struct ProfiledWork {
  u64 steps = 0;
  u64 batch_size = 0;  ///< 0 for a single op.
  u64 memory_bytes = 0;
};

/// Splits the time of the steps among its causes, and names the largest.
Profile analyse(std::vector<OpTotal> ops, const ProfiledWork& work, const Ceilings& ceilings);

/// Profiles a couple of seconds of a training run, which then goes on at full speed.
class TrainingProfile {
 public:
  /// Make it when training starts.
  TrainingProfile(Device& device, Trace* trace);

  /// Call it with each report of progress.
  void advance();
  /// Measures the ceilings, and returns profile_text().
  std::string finish(u64 batch_size);

 private:
  void stop_recording();

  Device& device_;
  Trace* trace_;
  std::optional<OpRecorder> recorder_;
  std::optional<double> warm_since_;
  std::vector<OpTotal> ops_;
  u64 memory_bytes_ = 0;
};

/// The causes that a step's time is split among, always in the same order.
std::vector<std::pair<std::string_view, double>> named_shares(const Profile& profile);

TextTable profile_table(const Profile& profile, double peak_flops, double peak_bytes);
/// A table of the ops against the ceilings, the shares and the verdict.
std::string profile_text(const Profile& profile, double peak_flops, double peak_bytes);

}  // namespace weft::bench
