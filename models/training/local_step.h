#pragma once

#include "weft/models/training/batch_source.h"
#include "weft/models/training/step.h"

namespace weft {

/// A whole step on one device, update included, on whatever a BatchSource puts in its batch. The
/// device and the network must outlive it.
class LocalStep {
 public:
  LocalStep(Device& device, const Network& network, const Weights& weights, const Dataset& train,
            const LearnerSettings& settings, bool fused = true);

  Workspace& space() { return space_; }
  const Optimizer& optimizer() const { return optimizer_; }
  const BatchSettings& batch_settings() const { return batch_settings_; }

  /// Before the first step. Whether each will move `average` by its controls' share on its way,
  /// towards the weights that it starts from.
  bool take_on_average(const Weights& weights, const Weights& average);

  /// The controls of the next step.
  StepControls controls(u64 step, float rate_factor) const;
  /// Counts that step as pending, once its source has taken it.
  void count(u64 samples) { pending_samples_.push_back(samples); }
  /// The source's work.
  void queue();

  u64 pending_steps() const { return pending_samples_.size(); }
  std::span<const StepLoss> take_losses(BatchSource& source);

 private:
  u64 loss_sums(u64 samples);

  Device& device_;
  Step step_;
  BatchSettings batch_settings_;
  Workspace space_;
  Optimizer optimizer_;
  Tensor history_;  ///< A row of partial sums of the loss for each pending step.
  std::vector<Tensor> live_;
  std::vector<Tensor> averaged_;
  std::vector<float> host_history_;
  std::vector<u64> pending_samples_;
  std::vector<double> total_weights_;
  std::vector<StepLoss> losses_;
};

}  // namespace weft
