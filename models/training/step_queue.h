#pragma once

#include <memory>

#include "weft/models/stepper.h"
#include "weft/models/training/batch_source.h"

namespace weft {

/// What a Trainer asks for steps, without knowing who gathers and groups their rows, or when they
/// run. The weights are up to date once the losses have been taken.
class StepQueue {
 public:
  virtual ~StepQueue() = default;

  /// The request's controls are not read.
  virtual void step(const BatchRequest& request, float rate_factor) = 0;
  /// Moves the average by this share of the way to the weights that the last of `steps` leaves.
  virtual void update_average(float share, u64 steps) = 0;

  virtual u64 pending_steps() const = 0;
  /// So many steps may be pending before their losses must be taken.
  virtual u64 most_pending_steps() const { return Learner::kMostPendingSteps; }
  virtual std::span<const StepLoss> take_losses() = 0;

  // As in Stepper.
  virtual std::vector<NamedMatrix> optimizer_state() const = 0;
  virtual Metrics evaluate(const Weights& weights, const Dataset& data, double target_scale) = 0;
};

/// For a Stepper, which takes the rows of each step from the host.
std::unique_ptr<StepQueue> queue_for(std::unique_ptr<Stepper> stepper, Device& device,
                                     Weights weights, Weights average, u64 rows,
                                     const LearnerSettings& settings);

/// The op of the same name, on every buffer.
void move_average(Device& device, const Weights& weights, const Weights& average, float share,
                  u64 step);

}  // namespace weft
