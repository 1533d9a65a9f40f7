#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "weft/ops/planning/id_sorter.h"

// The host's side of plan.kernel.
namespace weft {

/// Where encoded rows lie in one run of words: the arrays of a Dataset, with 32-bit bag offsets.
struct EncodedPlaces {
  struct Bags {
    u64 offsets = 0;
    u64 ids = 0;
  };

  u64 ids = 0;
  u64 numbers = 0;
  u64 targets = 0;
  u64 weights = 0;
  std::vector<Bags> bags;
  u64 words = 0;
};

/// Where a batch's other words go. The controls come first, so 0 stands for an array that it lacks.
struct FloatPlaces {
  u64 targets = 0;
  u64 weights = 0;
  u64 numbers = 0;
  u32 numbers_in_row = 0;
  u64 words = 0;
  u32 targets_in_row = 1;
};

/// All that crosses the bus for one step.
struct PlanRequest {
  std::array<u32, 13> controls{};
  u32 first = 0;  ///< The batch's first place in the order of the rows.
  u32 samples = 0;
  u32 epoch_or_place = 0;  ///< With listed rows, which of the planner's steps it takes.
};
static_assert(sizeof(PlanRequest) == 64);

struct PlannerSettings {
  u64 steps = 1;            ///< The most that are planned at once.
  u32 shuffled_rows = 0;    ///< The rows that an epoch's order permutes; 0 takes them as they lie.
  u32 sequence_length = 1;  ///< It keeps so many together.
  u64 seed = 0;
  bool grouped = true;
  float id_dropout = 0;
  /// With id dropout: for each table and row, how often it occurs.
  std::span<const std::vector<std::uint16_t>> counts;
  /// If present, the order of the rows, instead of any shuffle. It begins with `drawn_rows` for
  /// each of the planner's steps, which come first in the batch that takes that step.
  Tensor listed_rows;
  u32 drawn_rows = 0;
};

/// Makes the batches of many steps on a device, from rows that lie there. The device and the batch
/// must outlive it.
class BatchPlanner {
 public:
  /// `totals` has an element for each row of the loss's history.
  BatchPlanner(Device& device, const IdBatch& batch, const FloatPlaces& floats, Tensor rows,
               const EncodedPlaces& places, Tensor totals, const PlannerSettings& settings);

  /// The device memory that each step takes.
  static u64 bytes_for_step(const IdBatch& batch, const FloatPlaces& floats, bool grouped);

  /// Queues the upload of the next steps' requests.
  void send(std::span<const PlanRequest> requests) const;
  /// Queues the planning of so many of them, each of at most `samples` rows. Where rows have
  /// weights, it leaves each step's sum of them in `totals`.
  void queue(u64 steps, u64 samples) const;

  /// What a step's IdBatch and its other words would have held.
  Tensor ids(u64 step, u64 steps = 1) const { return plans_.slice_rows(step, steps); }
  Tensor floats(u64 step) const { return floats_.slice_rows(step, 1); }

 private:
  std::vector<u64> upload_counts(std::span<const std::vector<std::uint16_t>> counts);
  void describe_fields(const std::vector<u64>& count_offsets);
  void queue_bags(const PlannedRequests& steps, u32 samples) const;

  Device& device_;
  const IdBatch& batch_;
  FloatPlaces float_places_;
  Tensor rows_;
  EncodedPlaces row_places_;
  Tensor totals_;
  PlannerSettings settings_;
  PlanningShape bag_shape_;
  Tensor requests_;
  Tensor plans_;
  Tensor floats_;
  Tensor chosen_rows_;
  Tensor bag_tallies_;
  Tensor counts_;
  Tensor single_fields_;
  Tensor pooled_fields_;
  u64 most_bag_ids_ = 0;
  std::optional<IdSorter> sorter_;
};

}  // namespace weft
