#pragma once

#include "weft/ops/ranking/sampled_softmax.h"

namespace weft {

/// One call of sampled_softmax, with its scratch divided.
struct SoftmaxWork : SoftmaxTensors {
  SoftmaxSettings settings;
  Choices choices;
  u64 negatives = 0;
  Tensor directions;     ///< The users at unit length.
  Tensor logits;         ///< Users × negatives: cosines, and then their gradients.
  Tensor user_inverses;  ///< Of the lengths.
  Tensor item_inverses;
  Tensor kept;    ///< Each entry's history weight, after dropout.
  Tensor slopes;  ///< For each entry, the gradient of its user · its item.
  // The dialect's kernels have these instead of the directions and the items' inverses.
  Tensor units;     ///< The negatives at unit length.
  Tensor terms;     ///< Four numbers for each entry.
  Tensor partials;  ///< A row for each SumLine.
};

namespace cpu {

/// The parts of the op that lie around its three matrix products, in order.
enum class SoftmaxStage { unit_items, pool_users, denominators, user_gradients, item_gradients };

void softmax_stage(Threads& threads, SoftmaxStage stage, const SoftmaxWork& work);

}  // namespace cpu
}  // namespace weft
