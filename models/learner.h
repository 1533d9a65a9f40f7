#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "weft/models/optimizer.h"

namespace weft {

class BatchSource;
class TableStore;
class TrainingSet;
struct BatchRequest;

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

/// The forms that steps take on a device with a queue. None changes a result by more than rounding.
struct StepForms {
  bool fused = true;
  u64 most_in_graph = 64;
  bool planned_on_host = false;    ///< As steps on rows of the caller's choice must be.
  u64 most_cache_bytes = ~u64{0};  ///< Where the device caches the tables.
};

/// Takes training steps, alone or as one of a group of processes. After the first few, a step
/// allocates nothing and reads nothing back. The device and the network must outlive it.
class WEFT_API Learner {
 public:
  /// So many steps may run before their losses must be taken.
  static constexpr u64 kMostPendingSteps = 256;

  /// For steps on rows of the caller's choice.
  Learner(Device& device, const Network& network, const Weights& weights, Dataset data,
          const LearnerSettings& settings);
  /// `average` may be absent. A network that is a share of a whole one trains with its group.
  Learner(Device& device, const Network& network, const Weights& weights, const Weights& average,
          std::shared_ptr<const TrainingSet> set, const LearnerSettings& settings,
          const StepForms& forms = {});
  Learner(const Learner&) = delete;
  Learner& operator=(const Learner&) = delete;
  ~Learner();

  /// Queues step number `step`, counted from 0, on these rows.
  void step(u64 step, std::span<const u64> rows, float rate_factor = 1);
  /// The same on the batch that the shuffled epochs have at that place. Returns its samples.
  u64 step_in_order(u64 step, float rate_factor = 1);
  u64 steps_in_epoch() const { return steps_in_epoch_; }
  /// Moves the average by this share of the way to the weights that the last of `steps` leaves.
  void update_average(float share, u64 steps);

  u64 pending_steps() const { return pending_samples_.size(); }
  /// With no more than so many, taking the losses waits for a fraction of a second.
  u64 most_pending_steps() const { return most_pending_; }
  /// Waits for the device, and returns the losses of the steps since the last call. They are valid
  /// until the next call. The weights are then up to date, unless the device caches their tables.
  std::span<const StepLoss> take_losses();
  /// After take_losses(), brings such tables and their optimiser's state up to date too.
  void write_back() const;

  const Optimizer& optimizer(u32 tower = 0) const;
  /// Runs `rows` through a tower with `weights`, and hands over its outputs in order. All calls for
  /// one tower have the same weights and rows.
  void forward(const Weights& weights, u32 tower, const Dataset& rows,
               FunctionRef<void(u64 first, std::span<const float> outputs)> take);

 private:
  void add(BatchRequest request, float rate_factor);
  void queue_step();
  void settle_average();

  Device& holder_;  ///< Of the weights.
  const Network& network_;
  ProcessGroup* group_;
  Device& device_;  ///< Computes. It is the holder, unless a group holds its weights on the host.
  Weights weights_;
  Weights average_;
  std::shared_ptr<const TrainingSet> set_;
  u64 batch_size_;
  u64 steps_in_epoch_;
  float loss_scale_;
  float gradient_scale_;
  std::vector<std::unique_ptr<TableStore>> stores_;
  std::vector<Workspace*> spaces_;
  std::unique_ptr<BatchSource> batches_;
  u64 most_pending_ = kMostPendingSteps;
  float owed_share_ = 0;  ///< Of an average that the next fused step will take on its way.
  u64 owed_at_ = 0;       ///< That step.
  Tensor history_;        ///< A row of partial sums of the loss for each pending step.
  std::vector<float> host_history_;
  std::vector<u64> pending_samples_;
  std::vector<double> total_weights_;
  std::vector<StepLoss> losses_;
};

}  // namespace weft
