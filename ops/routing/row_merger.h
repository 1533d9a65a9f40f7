#pragma once

#include <span>

#include "weft/ops/embedding/embedding.h"
#include "weft/ops/routing/row_lists.h"

namespace weft {

/// An owner's side of a step: sums the gradients that several workers send for its rows, in the
/// workers' order. The device and the batch must outlive it.
class RowMerger {
 public:
  /// Each set works on `batch`, which has room for all workers' rows and has been committed once.
  /// In a message the sets' gradients lie side by side.
  RowMerger(Device& device, const IdBatch& batch, RowLayout layout,
            std::span<const Embedding* const> sets);

  /// Takes the memory for so many steps of these lists, which have a row for each worker.
  void reserve(PlannedLists lists, u64 most_steps);
  /// Finds the rows that several workers list, in each of the first steps.
  void match(u64 steps) const;
  /// Leaves the batch and the sets' row gradients ready for Embedding::update. With `sharded_only`,
  /// the other tables get no rows.
  void merge(u64 step, const Tensor& messages, bool sharded_only = false) const;

 private:
  struct Set {
    Tensor tables;
    Tensor sums;
  };

  Device& device_;
  const IdBatch& batch_;
  RowLayout layout_;
  Tensor routed_;
  std::vector<Set> sets_;
  PlannedLists lists_;
  Tensor links_;
  Tensor slot_counts_;
};

}  // namespace weft
