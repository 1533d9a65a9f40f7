#pragma once

#include <string>
#include <vector>

#include "weft/bench/profile/ceilings.h"
#include "weft/bench/profile/op_recorder.h"
#include "weft/bench/results/describe.h"
#include "weft/bench/results/result.h"

namespace weft::bench {

struct ProfiledWork {
  u64 steps = 0;
  u64 batch_size = 0;  ///< 0 for a single op.
  u64 memory_bytes = 0;
};

/// Splits the time of the steps among its causes, and names the largest. The ceilings must have
/// their levels.
Profile analyse(std::vector<OpTotal> ops, const ProfiledWork& work, const Ceilings& ceilings);

/// Profiles a couple of seconds of a training run, which then goes on at full speed.
class TrainingProfile {
 public:
  /// Make it when training starts.
  TrainingProfile(Device& device, Trace* trace);

  /// Call it with each report of progress.
  void advance(bool ends_epoch);
  /// Measures the ceilings, and returns profile_text().
  std::string finish(u64 batch_size);

 private:
  void stop_recording();

  Device& device_;
  Trace* trace_;
  std::optional<OpRecorder> recorder_;
  std::optional<double> warm_since_;
  std::vector<OpTotal> ops_;
  u64 steps_ = 0;
  u64 memory_bytes_ = 0;
};

/// The causes that a step's time is split among, always in the same order.
std::vector<std::pair<std::string_view, double>> named_shares(const Profile& profile);

/// A row for each op, against its ceiling, and the lines that go under them.
TextTable profile_table(const Profile& profile);
std::vector<std::string> profile_notes(const Profile& profile);
/// Those, the shares and the verdict.
std::string profile_text(const Profile& profile);

}  // namespace weft::bench
