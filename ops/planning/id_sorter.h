#pragma once

#include "weft/ops/embedding/id_batch.h"

// The host's side of sort.kernel.
namespace weft {

/// Where the planning kernels find the steps that they work on.
struct PlannedRequests {
  Tensor requests;  ///< A PlanRequest for each step.
  u32 listed = 0;   ///< 1 if each request names the row of `plans` that it takes.
  Tensor plans;
};

/// The work-items, and the samples or ids, of a group that plans.
struct PlanningShape {
  /// Where the longest list has so many entries.
  PlanningShape(const Device& device, u64 entries);

  u32 items = 1;
  u32 tile = 1;
};

/// How many of two or more sorted runs the next pass of a merge should make one.
u32 merge_ways(u64 runs);

/// Groups the ids of many steps' plans by table row, on a device. The device and the batch must
/// outlive it.
class IdSorter {
 public:
  /// `fields` has a PlanField for each table's fields in turn.
  IdSorter(Device& device, const IdBatch& batch, Tensor fields, u64 most_steps);

  /// The words of device memory that each step takes.
  static u64 words_for_step(const IdBatch& batch);

  void queue(const PlannedRequests& steps) const;

 private:
  Device& device_;
  const IdBatch& batch_;
  u64 most_uses_;
  PlanningShape shape_;
  Tensor fields_;
  Tensor tasks_;
  Tensor keys_;
  Tensor tallies_;
};

}  // namespace weft
