#pragma once

#include <array>
#include <vector>

#include "weft/models/ranking/ranking_data.h"
#include "weft/models/ranking/ranking_objective.h"
#include "weft/models/step/training_set.h"

namespace weft {

/// The length of the lists that validation scores.
constexpr u64 kValidationTop = 20;

/// A sample: a user's whole history or, for a sequence model, a window of it.
struct HistoryPart {
  u32 user = 0;
  u32 first = 0;
  u32 count = 0;
};

/// The histories that have items. They are dealt into batches of near equal size once, at random,
/// so their items are grouped once and stay on the device.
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
  Metrics score(Device& holder, const Weights& weights, RunTower run) const override;

  const Dataset& rows(u32 tower) const { return rows_.at(tower); }
  /// A model of the towers' outputs, with these histories added to the users', as of `present`.
  RankingModel model(const Histories& histories, const Present& present, Device& holder,
                     const Weights& weights, RunTower run) const;

 private:
  class Batches;

  u64 batch_count() const;
  std::vector<HistoryPart> dealt(u64 batch) const;
  void measure_batches();

  const RankingData& data_;
  const Histories& histories_;
  TrainOptions options_;
  bool validates_;
  std::shared_ptr<Device> device_;
  SampledSoftmax objective_;
  u64 drawn_items_;  ///< Negatives are among the first so many.
  u64 negatives_;
  std::array<Dataset, 2> rows_;
  std::vector<HistoryPart> order_;
  /// Only of a sequence model: how much each item of the histories counts in the loss.
  std::vector<float> target_weights_;
  /// The most that a batch's positions add to each tower's rows, where a row can come many times.
  std::array<BatchCapacity, 2> of_positions_;
  u64 most_chosen_ = 0;  ///< The distinct items of a batch.
};

}  // namespace weft
