#pragma once

#include "weft/models/distributed/process_group.h"

namespace weft {

/// Sums the workers' dense gradients. Each element is summed on one rank, or alike on both of two,
/// in an order that does not depend on how it travelled.
class DenseSum {
 public:
  /// `gradient` is this worker's, and `sum` lies with the weights.
  DenseSum(ProcessGroup& group, Tensor gradient, Tensor sum);

  /// Starts sending these elements of the gradient to those who sum them.
  void hand_over(u64 first, u64 end);
  /// Once all have arrived: sums, and starts sharing the sums among the ranks that update.
  void add();

 private:
  SampleRange summed_by(u32 rank) const;

  ProcessGroup& group_;
  const Roles& roles_;
  Tensor gradient_;
  Tensor sum_;
  bool is_divided_;
  Tensor parts_;  ///< A row from each worker.
  Tensor scratch_;
};

}  // namespace weft
