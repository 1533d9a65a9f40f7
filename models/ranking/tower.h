#pragma once

#include <memory>
#include <optional>

#include "weft/models/optimizer.h"
#include "weft/models/options.h"
#include "weft/models/ranking/tower_input.h"
#include "weft/models/step/batch_source.h"

namespace weft {

/// The width that complete options give the towers' outputs.
u32 tower_width(const TrainOptions& complete);

/// A network from a user's or an item's id and side columns to a vector, with all that trains it.
class Tower {
 public:
  /// A batch has up to `distinct` distinct rows, and `drawn` more in which none comes over three
  /// times.
  Tower(Device& device, TowerInput input, const TrainOptions& complete, u64 distinct, u64 drawn,
        u64 seed);
  Tower(const Tower&) = delete;
  Tower& operator=(const Tower&) = delete;

  /// Where the u32 rows of the next batch go.
  const Tensor& rows() const { return rows_; }
  /// Queues the outputs for the first `count` of them, which the caller may overwrite.
  Tensor forward(u64 step, u64 count, float rate_factor);
  Tensor gradient() const { return space_.gradient(network_.output()); }
  /// Queues the backward pass and the update.
  void learn();
  void check_range() { optimizer_.check_range(device_); }

  /// The table of the ids, with a row for each of the input's.
  NamedMatrix id_table() const;
  /// Hands over the outputs for all rows of the input, in order.
  void for_outputs(FunctionRef<void(u64 first_row, std::span<float> outputs)> visit) const;
  /// The weights and the optimiser's state.
  std::vector<NamedMatrix> state(const std::string& prefix) const;

 private:
  Device& device_;
  TowerInput input_;
  Network network_;
  Weights weights_;
  Workspace space_;
  Optimizer optimizer_;
  Tensor rows_;
  std::unique_ptr<BatchSource> batches_;
};

}  // namespace weft
