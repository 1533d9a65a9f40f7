#pragma once

#include <memory>
#include <optional>

#include "weft/models/distributed/device_group.h"
#include "weft/models/store/checkpoint.h"
#include "weft/models/training/run_output.h"
#include "weft/support/interrupt.h"

namespace weft {

/// One training command, for any task: its device, files, reports and checkpoints. It carries out
/// jobs, and each job's members in turn.
class Run {
 public:
  /// Checks and claims `files`. Without a device it opens the one that the options
  /// name. One with partners trains together with them. A group has its own, and must outlive it.
  Run(const TrainOptions& options, const CommandFiles& files, const TrainHooks& hooks,
      std::shared_ptr<Device> device, ProcessGroup* group = nullptr);
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;

  const std::shared_ptr<Device>& device() const { return device_; }
  /// Null unless this is one of several processes.
  ProcessGroup* group() const { return devices_ ? nullptr : group_; }
  Threads& threads() const { return device_->threads(); }
  const std::function<void(const std::string&)>& note_hook() const { return hooks_.note; }
  void note(const std::string& line) const;
  /// Of a job, or of its data.
  Fingerprint fingerprint(const auto& job) const { return job.fingerprint(initial_weights_); }

  /// Goes on from `resumed`, unless that is null. Then it saves the model, if there is a path for
  /// it and the job does more than tune.
  TrainedMembers fit(Job& job, const Checkpoint* resumed);

 private:
  class Fit;

  /// What a partner's thread has of the first device's run. It writes and reports nothing.
  Run(const Run& first, ProcessGroup& partner);
  /// Calls `work` with this run and, on their threads, with those of any partners.
  void on_each_device(FunctionRef<void(Run&)> work);
  /// Settles where the tables lie, or throws if they fit nowhere.
  void find_room(const Job& job);
  /// Throws before any training if the first job could not be trained or saved.
  void begin(const Job& job);

  Device& holder() const { return group_ != nullptr ? group_->holder() : *device_; }
  bool leads() const { return group_ == nullptr || group_->leads(); }
  /// Clocks and signals differ between processes, and all must decide alike.
  bool anyone(bool mine) const { return group_ != nullptr ? group_->any(mine) : mine; }
  Network held_part(const Network& whole) const;

  TrainHooks hooks_;
  RunFiles files_;
  OutputClaims claims_;
  std::shared_ptr<Device> device_;
  std::unique_ptr<DeviceGroup> devices_;
  ProcessGroup* group_;
  bool caches_tables_ = false;
  bool has_begun_ = false;
  /// Once it has begun, only the progress hook stops it, which leaves a checkpoint.
  std::function<bool()> may_go_on_ = [this] {
    return has_begun_ || !hooks_.reading || hooks_.reading();
  };
  InterruptScope interrupts_{may_go_on_};
  RunOutput output_;
  u64 initial_weights_;  ///< Hashed at once, as the files may be replaced during the run.
  double last_checkpoint_ = 0;
};

}  // namespace weft
