#pragma once

#include <vector>

#include "weft/models/ranking/histories.h"
#include "weft/ops/ranking/sampled_softmax.h"

namespace weft {

/// Some users with all their items, on a device.
struct UserBatch {
  Tensor user_rows;  ///< Of the towers' inputs, as u32.
  Tensor item_rows;  ///< Distinct.
  Choices choices;
  double weight = 0;  ///< The sum of the target weights.
};

/// Deals the users who have items into batches of near equal size, at random. A run keeps them, so
/// their items are grouped once and stay on the device.
std::vector<UserBatch> deal_users(Device& device, const Histories& histories, u64 batch_size,
                                  double recency, u64 seed);

}  // namespace weft
