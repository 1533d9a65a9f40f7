#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "weft/data/dataset.h"
#include "weft/ops/embedding/id_batch.h"
#include "weft/runtime/random.h"

namespace weft {

/// Makes an id out-of-vocabulary with probability strength / (strength + its count). That
/// trains the row that unseen ids will use, and keeps a network from memorising rare ones.
class IdDropout {
 public:
  IdDropout(const IdShape& shape, const Dataset& data, float strength, u64 seed);

  /// On a gathered batch, whose first sample is sample `first_sample` of the step.
  void apply(IdBatch& batch, u64 samples, u64 step, u64 first_sample, Threads& threads) const;

  std::span<const std::vector<std::uint16_t>> counts() const { return counts_; }

 private:
  float strength_;
  Random random_;
  std::vector<std::vector<std::uint16_t>> counts_;  ///< For each table and row; they saturate.
};

}  // namespace weft
