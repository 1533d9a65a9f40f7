#pragma once

#include <span>

#include "weft/ops/embedding/embedding_plan.h"

// The host's side of update.kernel.
namespace weft {

/// The arguments of update_dense, but that the gradient is the sum of its rows.
struct DenseUpdate {
  UpdateRule rule;
  Tensor control;
  Tensor gradient;
  Tensor weights;
  Tensor first;
  Tensor second;
};

/// The update of the rows in use of one shard of tables.
struct ShardUpdate {
  JobList list;
  Tensor fields;
  Tensor gradient;
  Tensor pieces;
  bool summed = false;  ///< Whether `gradient` has a row for each slot, or for each sample.
  Tensor values;
  Tensor first;
  Tensor second;
  // TableState's, for fp16.
  Tensor step;
  Tensor overflows;
  // Of the IdBatch.
  Tensor words;
  u32 sample_bits = 0;
  u32 piece_levels = 0;
  Tensor control;
};

/// Updates the dense weights, which may be absent, and the shards, two of one type in each
/// launch.
void launch_updates(Device& device, const DenseUpdate& dense, const UpdateRule& rule,
                    std::span<const ShardUpdate> shards);

}  // namespace weft
