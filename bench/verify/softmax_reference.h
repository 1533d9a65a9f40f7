#pragma once

#include <vector>

#include "weft/bench/verify/reference.h"
#include "weft/models/ranking/histories.h"
#include "weft/ops/ranking/sampled_softmax.h"

namespace weft::bench {

/// One step of ranking on histories whose weights are all 1, with no recency and no dropout.
struct SoftmaxStep {
  SoftmaxSettings settings;
  const Histories& histories;
  std::vector<u64> user_rows;  ///< Of the towers' inputs, where id i has row i + 1.
  std::vector<u64> item_rows;  ///< The negatives, and then the chosen items in rising order.
  std::vector<float> negative_weights;
  double gradient_scale = 1;
};

/// Runs both towers forward, and sets their outputs' gradients to those of the sampled softmax. It
/// goes by the loss's definition, in double precision, with a vector for each user without each
/// item.
StepLoss reference_softmax(const SoftmaxStep& step, Reference& users, Reference& items);

}  // namespace weft::bench
