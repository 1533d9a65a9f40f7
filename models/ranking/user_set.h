#pragma once

#include <array>
#include <vector>

#include "weft/models/ranking/ranking_data.h"
#include "weft/models/step/training_set.h"
#include "weft/ops/ranking/sampled_softmax.h"

namespace weft {

/// The length of the lists that validation scores.
constexpr u64 kValidationTop = 20;

/// The Batch::labels of the user tower's batch, as a pointer. The item tower's batch has the
/// negatives, and then the distinct items that those users chose.
struct SoftmaxLabels {
  Choices choices;
  Tensor negative_weights;
  Tensor dropout_key;
  Tensor scratch;
};

/// The op of the same name, on the outputs of the two towers.
class SampledSoftmax final : public Objective {
 public:
  explicit SampledSoftmax(const TrainOptions& complete);

  const SoftmaxSettings& settings() const { return settings_; }
  void queue_loss(std::span<Workspace* const> towers, const Tensor& history) const override;
  u64 loss_sums(const Workspace& /*users*/, u64 samples) const override { return samples; }
  float typical_gradient() const override { return 1 / settings_.temperature; }

 private:
  SoftmaxSettings settings_;
};

/// The users who have items. They are dealt into batches of near equal size once, at random, so
/// their items are grouped once and stay on the device.
class UserSet final : public TrainingSet {
 public:
  /// If it `validates`, it trains without the held-out choices, and `device` searches for them. The
  /// data must outlive it.
  UserSet(const RankingData& data, const TrainOptions& complete, bool validates,
          std::shared_ptr<Device> device);

  const SampledSoftmax& objective() const override { return objective_; }
  u64 samples() const override { return order_.size(); }
  float gradient_scale() const override;
  BatchCapacity capacity(u32 tower, u32 workers) const override;
  std::unique_ptr<BatchSource> make_source(Device& device, std::span<Batch* const> batches,
                                           std::vector<BatchSettings> settings,
                                           BatchSource::Work work) const override;
  bool validates() const override { return validates_; }
  Metrics score(Threads& threads, RunTower run) const override;

  const Dataset& rows(u32 tower) const { return rows_.at(tower); }
  /// A model of the towers' outputs, with these histories pooled into the users'.
  RankingModel model(const Histories& pooled, RunTower run) const;

 private:
  class Batches;

  u64 batch_count() const;
  /// The users of one batch.
  std::vector<u32> dealt(u64 batch) const;

  const RankingData& data_;
  const Histories& histories_;
  TrainOptions options_;
  bool validates_;
  std::shared_ptr<Device> device_;
  SampledSoftmax objective_;
  u64 drawn_items_;  ///< Negatives are among the first so many.
  u64 negatives_;
  std::array<Dataset, 2> rows_;
  std::vector<u64> order_;
  u64 most_chosen_ = 0;  ///< The distinct items of a batch.
};

}  // namespace weft
