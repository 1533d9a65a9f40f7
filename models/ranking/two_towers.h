#pragma once

#include "weft/models/ranking/ranking_model.h"
#include "weft/models/ranking/tower.h"
#include "weft/models/ranking/user_batches.h"

namespace weft {

/// One fit of the two towers to some histories, a step at a time. The device, the data and the
/// histories must outlive it.
class TwoTowers {
 public:
  /// So many steps may be queued before their losses must be taken.
  static constexpr u64 kMostPendingSteps = 64;

  TwoTowers(Device& device, const RankingData& data, const Histories& histories,
            const TrainOptions& complete);

  u64 steps_in_epoch() const { return batches_.size(); }
  u64 interactions() const { return histories_.items.size(); }
  u64 total_steps() const { return batches_.size() * options_.epochs.value(); }
  /// Queues step number `step`, which depends on nothing else but the state.
  void take_step(u64 step);
  u64 pending_steps() const { return pending_.size(); }
  /// Waits for the pending steps, and adds their losses to `sum`. Throws if training has diverged.
  void take_losses(StepLoss& sum);

  std::vector<NamedMatrix> state() const;
  /// In the memory of `host`, as elements of `type`.
  TowerVectors vectors(Device& host, ElementType type) const;

 private:
  void start_from(const RankingModel& earlier);

  Device& device_;
  const Catalogue& catalogue_;
  const Histories& histories_;
  TrainOptions options_;
  std::vector<UserBatch> batches_;
  u64 drawn_items_;  ///< Negatives are among the first so many.
  u64 negatives_;
  float gradient_scale_ = 0;
  std::optional<Tower> users_;
  std::optional<Tower> items_;
  Tensor draw_starts_;
  Tensor negative_weights_;
  Tensor scratch_;
  Tensor losses_;
  std::vector<const UserBatch*> pending_;
};

}  // namespace weft
