#pragma once

#include <map>
#include <string>

#include "weft/models/ranking/user_set.h"
#include "weft/models/training/job.h"

namespace weft {

LearnerSettings tower_learner_settings(const TrainOptions& complete);

/// How far the tuning of settings has come. Checkpoints keep it.
struct TuningRecord {
  TrainOptions given;
  LogRules rules;
  std::map<std::string, Metrics> fits;  ///< Those that have ended, by describe_settings().
  std::string in_hand;                  ///< Empty once the final fit has begun.
  Metrics chosen;                       ///< Of the fit whose settings the final one has.
};

/// One fit of a tower for users and one for items. The data must outlive it.
class TwoTowers final : public Job {
 public:
  TwoTowers(const RankingData& data, const TrainOptions& complete, std::shared_ptr<Device> device,
            TuningRecord tuning = {});

  const UserSet& users() const { return *users_; }
  /// Once it has been trained. It is not yet ready to search.
  const RankingModel& model() const { return model_; }

  std::shared_ptr<const TrainingSet> samples(bool /*refitting*/) const override { return users_; }
  Fingerprint fingerprint(u64 initial_weights) const override {
    return data_.fingerprint(initial_weights);
  }
  Weights first_weights(Device& device, const Network& held, u64 seed, u64 member) const override;
  void finish_member(Device& device, const Network& held, Trainer& trainer,
                     const TrainedMembers& members) override;
  std::unique_ptr<Job> for_partner(const std::shared_ptr<Device>& device) const override {
    return std::make_unique<TwoTowers>(data_, plan().options, device, tuning_);
  }
  bool returns_weights() const override { return false; }
  u64 file_bytes(FileKind kind) const override;
  SafetensorsWriter writer(FileKind kind, Device& device, const Network& held,
                           const TrainedMembers& members) const override;

 private:
  const RankingData& data_;
  TuningRecord tuning_;
  std::shared_ptr<const UserSet> users_;
  RankingModel model_;
};

}  // namespace weft
