#pragma once

#include <optional>

#include "weft/data/encode/fingerprint.h"
#include "weft/models/distributed/process_group.h"
#include "weft/models/training/first_weights.h"
#include "weft/models/training/run_output.h"
#include "weft/models/tuning/train_plan.h"

namespace weft {

class Checkpoint;

/// Carries out a plan: the members of an ensemble in turn, with their reports and checkpoints. All
/// that it is given must outlive it.
class Run {
 public:
  /// Without a group it trains alone. `final_data` is `data`, unless the plan refits.
  Run(const TrainPlan& plan, const TrainingData& data, const TrainingData& final_data,
      const FirstWeights& first_weights, const TrainHooks& hooks, Device& device,
      ProcessGroup* group);

  /// Goes on from `resumed`, unless that is null, and saves the model if the plan has a path for
  /// it.
  void complete(const Checkpoint* resumed);

  const ModelDescription& description() const { return description_; }
  /// In a group, this process's share of their weights.
  const std::vector<Weights>& members() const { return members_; }

 private:
  bool leads() const { return group_ == nullptr || group_->leads(); }
  /// Clocks and signals differ between processes, and all must decide alike.
  bool anyone(bool mine) const { return group_ != nullptr ? group_->any(mine) : mine; }
  /// The network that found the epochs stays among the members until the run ends.
  bool is_refitting() const { return plan_.refits && !members_.empty(); }
  u64 refit_epochs() const;
  void note(const std::string& line) const;
  void pass_on_notice();

  /// Takes over the finished members that still stand. Returns whether the one in training does.
  bool take_over(const Checkpoint& resumed);
  void train_members(const Checkpoint* resumed);
  void train_member(Trainer& trainer);
  bool report(const Trainer& trainer, double step_seconds,
              const std::optional<EpochReport>& epoch) const;
  bool is_cut_short(const Trainer& trainer) const;
  SafetensorsWriter checkpoint_of(const Trainer& trainer);
  void save_checkpoint(const Trainer& trainer);
  [[noreturn]] void stop(const Trainer& trainer);

  const TrainPlan& plan_;
  const TrainingData& data_;
  const TrainingData& final_data_;
  const FirstWeights& first_weights_;
  const TrainHooks& hooks_;
  Device& device_;
  ProcessGroup* group_;
  Network held_;  ///< The part of the network whose weights this process holds.
  ModelDescription description_;
  std::vector<Weights> members_;
  RunOutput output_;
  u64 initial_weights_;  ///< Hashed at once, as the files may be replaced during the run.
  std::optional<Fingerprint> fingerprint_;
  double last_checkpoint_;
  bool stopped_short_ = false;
};

/// One process's part in training a model with others. The model goes to `options.out` alone, since
/// no process holds all of it.
void train_in_group(const Source& source, const TrainOptions& options, const TrainHooks& hooks,
                    ProcessGroup& group);

}  // namespace weft
