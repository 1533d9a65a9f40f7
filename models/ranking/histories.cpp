#include "weft/models/ranking/histories.h"

#include <cmath>

namespace weft {

std::vector<float> history_shares(std::span<const float> weights, double recency) {
  std::vector<float> shares(weights.size());
  double squares = 0;
  for (std::size_t i = 0; i < shares.size(); ++i) {
    const double fade =
        recency > 0 ? std::pow(static_cast<double>(shares.size() - i), -recency) : 1;
    const double share = std::sqrt(weights[i]) * fade;
    shares[i] = static_cast<float>(share);
    squares += share * share;
  }
  const double scale = kHistoryGain / std::sqrt(squares);
  for (float& share : shares) share = static_cast<float>(share * scale);
  return shares;
}

std::vector<u32> popularity_of(const Histories& histories, u64 items) {
  std::vector<u32> counts(items);
  for (const u32 item : histories.items) ++counts[item];
  return counts;
}

}  // namespace weft
