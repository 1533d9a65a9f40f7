#pragma once

#include "weft/models/layers/objective.h"
#include "weft/models/options.h"
#include "weft/ops/ranking/sampled_softmax.h"

namespace weft {

/// The Batch::labels of the user tower's batch, as a pointer. The item tower's batch has the
/// negatives, and then the distinct items that those users chose.
struct SoftmaxLabels {
  Choices choices;
  Tensor negative_weights;
  Tensor dropout_key;
  Tensor scratch;
  // In a sequence model, a row of the user tower is a position in a history. The item tower's batch
  // then ends with the item that comes before each row's choice.
  Tensor positions;
  Tensor previous_items;  ///< That part of the item tower's output.
  Tensor previous_gradient;
};

/// The op of the same name, on the outputs of the two towers.
class SampledSoftmax final : public Objective {
 public:
  explicit SampledSoftmax(const TrainOptions& complete);

  const SoftmaxSettings& settings() const { return settings_; }
  void forward(std::span<Workspace* const> towers) const override;
  void queue_loss(std::span<Workspace* const> towers, const Tensor& history) const override;
  u64 loss_sums(const Workspace& /*users*/, u64 samples) const override { return samples; }
  float typical_gradient() const override { return 1 / settings_.temperature; }

 private:
  SoftmaxSettings settings_;
};

/// Layers of the user tower that give it the labels' previous items and positions. Outside a step
/// there are no labels, and they give zeros.
Value previous_items(Network& network, u64 width);
Value history_positions(Network& network);

}  // namespace weft
