#include "weft/models/ranking/ranking_objective.h"

#include "weft/models/ranking/sequence_encoder.h"
#include "weft/models/ranking/tower.h"
#include "weft/ops/step/op_queue.h"

namespace weft {
namespace {

SoftmaxLabels& labels_in(Workspace& users) {
  return *std::any_cast<SoftmaxLabels*>(users.batch().labels);
}

Layer label_layer(Value y, Tensor SoftmaxLabels::*label) {
  return {.kind = "label", .output = y, .forward = [=](Workspace& space) {
            if (!space.batch().labels.has_value()) return fill(space.device(), space.value(y), 0);
            copy(space.device(), labels_in(space).*label, space.value(y));
          }};
}

}  // namespace

SampledSoftmax::SampledSoftmax(const TrainOptions& complete)
    : settings_{
          .temperature = static_cast<float>(complete.ranking.temperature.value()),
          // Above 1, it keeps pushing users from all items where the softmax alone would rest.
          .denominator_weight = is_sequence_model(complete) ? 1 : 1.5F,
          .history_dropout = static_cast<float>(complete.dropout.value())} {}

void SampledSoftmax::forward(std::span<Workspace* const> towers) const {
  SoftmaxLabels& labels = labels_in(*towers[kUserTower]);
  if (!labels.positions) return Objective::forward(towers);
  Workspace& items = *towers[kItemTower];
  const u64 count = labels.positions.rows();
  const u64 first = items.batch().samples() - count;
  labels.previous_items = items.forward().slice_rows(first, count);
  labels.previous_gradient = items.gradient(items.network().output()).slice_rows(first, count);
  items.ops().flush();
  towers[kUserTower]->forward();
}

void SampledSoftmax::queue_loss(std::span<Workspace* const> towers, const Tensor& history) const {
  Workspace& users = *towers[kUserTower];
  Workspace& items = *towers[kItemTower];
  const SoftmaxLabels& labels = labels_in(users);
  const Value user = users.network().output();
  const Value item = items.network().output();
  const u64 scored = labels.negative_weights.size() + labels.choices.chosen_items();
  users.ops().flush();
  items.ops().flush();
  sampled_softmax(
      users.device(), settings_, labels.choices,
      {users.value(user), items.value(item).slice_rows(0, scored), labels.negative_weights,
       users.gradient(user), items.gradient(item).slice_rows(0, scored),
       users.batch().loss_control(), labels.dropout_key, history, labels.scratch});
}

Value previous_items(Network& network, u64 width) {
  Layer layer = label_layer(network.add_value(width), &SoftmaxLabels::previous_items);
  layer.backward = [y = layer.output](Workspace& space) {
    copy(space.device(), space.gradient(y), labels_in(space).previous_gradient);
  };
  return network.add_layer(std::move(layer));
}

Value history_positions(Network& network) {
  return network.add_layer(
      label_layer(network.add_value(1, /*needs_gradient=*/false), &SoftmaxLabels::positions));
}

}  // namespace weft
