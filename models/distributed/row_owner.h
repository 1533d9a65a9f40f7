#pragma once

#include <array>
#include <vector>

#include "weft/models/distributed/row_message.h"
#include "weft/models/optimizer.h"

namespace weft {

/// The weights that each owner holds of the sharing's tower: all dense ones, and a share of each
/// table's rows. A rank that is no owner keeps one unused row. It has no layers.
Network owned_part(std::shared_ptr<const RowSharing> sharing);

/// Lends the rows that this rank owns and applies their gradients, in host memory, where MPI
/// reaches them and where there is the most room.
class RowOwner {
 public:
  /// `most_asked` has, for each table, the most rows that one worker asks for in a training step.
  RowOwner(Device& host, const Network& held, const Weights& weights, OptimizerSettings settings,
           u32 workers, std::span<const u64> most_asked);

  Optimizer& optimizer() { return optimizer_; }
  /// Where the sum of the workers' dense gradients goes.
  std::span<float> dense_gradient() const;

  /// Answers the requests in the workers' messages from these weights.
  void lend(const Weights& weights, std::span<RowMessage> messages);

  // A step's end, in this order.
  /// Sums the gradients in the messages, worker after worker.
  void sum_gradients(const StepControls& controls, std::span<RowMessage> messages);
  /// Adds to kNormPartials partial sums the squares of this rank's row gradients and, if asked for,
  /// of the dense gradient.
  void square_sums(bool with_dense, std::span<float> partials);
  void clip(std::span<const float> partials, float max_norm);
  void update() { optimizer_.update(space_); }

 private:
  Device& host_;
  const Network& network_;
  Workspace space_;
  Optimizer optimizer_;
  Tensor partials_;
  /// All requests as one sample, with a bag for each table.
  Dataset requests_;
  std::vector<std::vector<u32>> requested_rows_;
  std::vector<std::array<u64, 2>> bag_offsets_;
};

}  // namespace weft
