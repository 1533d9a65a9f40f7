#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "weft/models/optimizer.h"

namespace weft {

class HostBatches;
class LocalStep;

constexpr LossKind loss_for(Task task) {
  if (task == Task::regression) return LossKind::squared;
  return task == Task::binary ? LossKind::logistic : LossKind::softmax;
}

constexpr Task task_for(LossKind loss) {
  if (loss == LossKind::squared) return Task::regression;
  return loss == LossKind::logistic ? Task::binary : Task::multiclass;
}

struct LearnerSettings {
  LossKind loss = LossKind::logistic;
  OptimizerSettings optimizer;
  u64 batch_size = 1024;
  /// An id becomes out-of-vocabulary with probability id_dropout / (id_dropout + its count).
  float id_dropout = 0;
  u64 seed = 0;
  FirstLayer first_layer = FirstLayer::by_cost;
};

/// One step's loss, summed over its samples by weight.
struct StepLoss {
  double total = 0;
  double weight = 0;

  double mean() const { return weight > 0 ? total / weight : 0; }
};

/// Takes training steps on one Dataset. After the first few, a step allocates nothing and reads
/// nothing back. The device and the network must outlive it.
class WEFT_API Learner {
 public:
  /// So many steps may run before their losses must be taken.
  static constexpr u64 kMostPendingSteps = 256;

  Learner(Device& device, const Network& network, const Weights& weights, Dataset data,
          const LearnerSettings& settings);
  ~Learner();

  /// Queues step number `step`, counted from 0, on these rows.
  void step(u64 step, std::span<const u64> rows, float rate_factor = 1);

  u64 pending_steps() const;
  /// Waits for the device, and returns the losses of the steps since the last call. They are valid
  /// until the next call.
  std::span<const StepLoss> take_losses();

  const Optimizer& optimizer() const;

 private:
  void queue_step();

  std::unique_ptr<LocalStep> step_;
  std::unique_ptr<HostBatches> batches_;
};

}  // namespace weft
