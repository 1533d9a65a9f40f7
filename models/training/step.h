#pragma once

#include "weft/models/layers/target_objective.h"
#include "weft/models/learner.h"

namespace weft {

/// The training step up to its gradients, whether one process takes it or many.
class Step {
 public:
  /// `precision` is the coarsest that any part of the step is computed in.
  Step(const Network& network, const Dataset& train, const LearnerSettings& settings,
       Precision precision);

  /// Of step number `step`, for the samples from `first_sample` on. The optimizer fills in its own.
  StepControls controls(u64 step, u64 first_sample, u64 history_row) const;
  /// What the optimizer must multiply the gradients by.
  float gradient_scale() const { return 1 / loss_scale_; }

  /// Queues the forward pass, the loss and the backward pass on the workspace's batch.
  void queue_gradients(
      Workspace& space, const Tensor& history,
      FunctionRef<void(const Layer&)> finished = [](const Layer&) {}) const;

 private:
  TargetObjective objective_;
  float batch_size_;
  float loss_scale_;
  float mean_weight_;
};

}  // namespace weft
