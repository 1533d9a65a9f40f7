#pragma once

#include <span>

#include "weft/models/workspace.h"

namespace weft {

/// The loss that trains a network's outputs.
class Objective {
 public:
  virtual ~Objective() = default;

  /// The forward pass of a step. Backward passes come in the towers' order, so a tower may read the
  /// output of a later one.
  virtual void forward(std::span<Workspace* const> towers) const {
    for (Workspace* const tower : towers) tower->forward();
  }
  /// After the forward pass of each of the network's towers: queues the loss, and leaves its
  /// gradient in their workspaces. The first tower's batch has the LossControl, which names the row
  /// of `history` that takes the partial sums.
  virtual void queue_loss(std::span<Workspace* const> towers, const Tensor& history) const = 0;
  /// How many partial sums the loss of so many samples has.
  virtual u64 loss_sums(const Workspace& first_tower, u64 samples) const = 0;
  /// A mean of that loss, as it is reported.
  virtual double loss_in_target_units(double mean) const { return mean; }
  /// About how large one sample's gradient is, which loss scaling allows for.
  virtual float typical_gradient() const { return 1; }
};

}  // namespace weft
