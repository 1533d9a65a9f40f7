#pragma once

#include <span>

#include "weft/models/metrics.h"
#include "weft/models/workspace.h"

namespace weft {

/// What a network's outputs mean: the loss that trains them, the predictions that they stand for,
/// and the metrics that score those.
class Objective {
 public:
  /// A regression is trained on (target - target_mean) / target_scale.
  explicit Objective(Task task, double target_scale = 1, double target_mean = 0)
      : task_(task), target_scale_(target_scale), target_mean_(target_mean) {}

  /// The network's own. One built from layers has none, and takes the task that its user names.
  static Objective of(const Network& network, Task task);

  /// Queues the loss of the batch's `outputs`, and leaves its gradient in the workspace.
  void queue_loss(Workspace& space, const Tensor& outputs, const Tensor& history) const;
  /// A mean of that loss, in the target's units.
  double loss_in_target_units(double mean) const;

  /// The predictions for each row: the probability of each class, or the one scaled number.
  u64 prediction_width(u64 outputs) const { return task_ == Task::binary ? 2 : outputs; }
  /// Adds `share` times the predictions that one row's outputs stand for.
  void add_prediction(std::span<const float> outputs, double share, double* predictions) const;
  void to_target_units(std::span<double> predictions) const;

  /// Takes predictions and targets as they are before to_target_units().
  MetricsAccumulator metrics() const { return MetricsAccumulator(task_, target_scale_); }

 private:
  Task task_;
  double target_scale_;
  double target_mean_;
};

/// The targets and weights of some rows.
Dataset labels_of(const Dataset& data, u64 first, u64 count);

}  // namespace weft
