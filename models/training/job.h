#pragma once

#include <memory>
#include <vector>

#include "weft/data/encode/fingerprint.h"
#include "weft/models/step/training_set.h"
#include "weft/models/store/file_kind.h"
#include "weft/models/tuning/train_plan.h"

namespace weft {

/// The networks of a job that have finished. In a group, the weights are this process's share.
struct TrainedMembers {
  std::vector<MemberSummary> summaries;
  std::vector<Weights> weights;
};

/// All that a Run needs to know of a task: a plan, what it trains on and starts from, and its
/// files. `held` is the plan's network, or the part of it whose weights `device` holds.
class Job {
 public:
  explicit Job(TrainPlan plan) : plan_(std::move(plan)) {}
  virtual ~Job() = default;

  const TrainPlan& plan() const { return plan_; }
  /// Those of refitting include the held-out ones.
  virtual std::shared_ptr<const TrainingSet> samples(bool refitting) const = 0;
  /// Those of one of the plan's folds. The first is samples(false).
  virtual std::shared_ptr<const TrainingSet> fold(u64 /*number*/) const { return samples(false); }
  virtual Fingerprint fingerprint(u64 initial_weights) const = 0;

  virtual Weights first_weights(Device& device, const Network& held, u64 seed,
                                u64 member) const = 0;
  /// Gives a new trainer any optimiser's state that goes with those weights.
  virtual void prime(Device& /*device*/, const Network& /*held*/, const Trainer&) const {}
  /// Called with each member once it is among `members`, while its trainer can still run it.
  virtual void finish_member(Device& /*device*/, const Network& /*held*/, Trainer&,
                             const TrainedMembers& /*members*/) {}

  /// The job as another device of this process carries it out, on a thread of its own, or null if
  /// this one can serve both.
  virtual std::unique_ptr<Job> for_partner(const std::shared_ptr<Device>& /*device*/) const {
    return nullptr;
  }
  /// Whether the caller needs the members' whole weights, and not just what finish_member() took.
  virtual bool returns_weights() const { return true; }

  /// At least the size of a model, or of a checkpoint without its matrices.
  virtual u64 file_bytes(FileKind kind) const = 0;
  /// A model, or the part of a checkpoint that the trainer's state is added to.
  virtual SafetensorsWriter writer(FileKind kind, Device& device, const Network& held,
                                   const TrainedMembers& members) const = 0;

 private:
  TrainPlan plan_;
};

}  // namespace weft
