#include "weft/models/training/row_set.h"

#include <algorithm>
#include <numeric>

#include "weft/models/inference/forward_passes.h"
#include "weft/models/layers/positions.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

class RowSet final : public TrainingSet {
 public:
  RowSet(const Network& network, TargetObjective objective, Dataset train, Dataset validation,
         u64 batch_size)
      : objective_(std::move(objective)),
        train_(std::move(train)),
        validation_(std::move(validation)),
        batch_size_(std::min(batch_size, train_.rows)),
        sequence_length_(common_sequence_length(network, train_)) {}

  const Objective& objective() const override { return objective_; }
  u64 samples() const override { return train_.rows; }

  // A short batch divides by the full size too, or its few rows would count for many.
  float gradient_scale() const override {
    require(train_.rows > 0 && !train_.targets.empty(), "training needs rows with targets");
    const auto rows = static_cast<double>(train_.rows);
    const double total = train_.weights.empty()
                             ? rows
                             : std::accumulate(train_.weights.begin(), train_.weights.end(), 0.0);
    require(total > 0, "every training row has a weight of zero");
    return 1 / (static_cast<float>(batch_size_) * static_cast<float>(total / rows));
  }

  BatchCapacity capacity(u32 /*tower*/, u32 workers) const override {
    return BatchCapacity::of(train_, ceil_div(batch_size_, workers));
  }
  const Dataset* uniform_rows() const override { return &train_; }

  std::unique_ptr<BatchSource> make_source(Device& device, std::span<Batch* const> batches,
                                           std::vector<BatchSettings> settings,
                                           BatchSource::Work work) const override {
    settings.front().sequence_length = sequence_length_;
    return make_batch_source(device, *batches.front(), train_, settings.front(), std::move(work));
  }

  bool validates() const override { return validation_.rows > 0; }
  Metrics score(Device& holder, const Weights& /*weights*/, RunTower run) const override {
    return score_outputs(objective_, validation_, holder.threads(),
                         [&](TakeOutputs take) { run(0, validation_, take); });
  }

 private:
  TargetObjective objective_;
  Dataset train_;
  Dataset validation_;
  u64 batch_size_;
  u64 sequence_length_;
};

}  // namespace

std::shared_ptr<const TrainingSet> make_row_set(const Network& network, Dataset train,
                                                Dataset validation, const LearnerSettings& settings,
                                                double target_scale) {
  return std::make_shared<RowSet>(
      network, TargetObjective::of(whole_network(network), task_for(settings.loss), target_scale),
      std::move(train), std::move(validation), settings.batch_size);
}

}  // namespace weft
