#pragma once

#include <any>
#include <span>
#include <vector>

#include "weft/data/dataset.h"
#include "weft/ops/elementwise/elementwise.h"
#include "weft/ops/embedding/id_batch.h"
#include "weft/ops/loss/loss.h"
#include "weft/ops/optimizer/optimizer.h"

namespace weft {

struct FloatPlaces;

/// The most that one batch can hold.
struct WEFT_API BatchCapacity {
  u64 samples = 0;
  std::vector<u64> bag_ids;  ///< For each pooled field.
  bool has_hot_ids = true;   ///< False promises that no id occurs more than a few times.

  /// Enough for any `samples` distinct rows of `data`.
  static BatchCapacity of(const Dataset& data, u64 samples);
  bool holds(const BatchCapacity& other) const;
  /// For each table, the most ids that a batch has.
  std::vector<u64> uses(const IdShape& shape) const;
  /// The most distinct rows, and at least 1.
  std::vector<u64> distinct_rows(const IdShape& shape) const;
};

/// Everything that changes between steps, so that a recorded step can be replayed.
struct StepControls {
  UpdateControl dense;
  UpdateControl tables;
  LossControl loss;
  DropoutControl dropout;
  float average_share = 0;  ///< By how much the average of the weights moves before this step.
};

/// Some rows of a Dataset, on a device.
class WEFT_API Batch {
 public:
  Batch(Device& device, const InputShape& shape, BatchCapacity capacity);
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;

  /// Copies rows into host memory, where ids() may still be changed. commit() must follow, unless
  /// there are no rows.
  void gather(const Dataset& data, std::span<const u64> rows);
  /// Sends the gathered rows to the device. Training needs the ids `grouped`.
  void commit(const StepControls& controls, bool grouped);

  const BatchCapacity& capacity() const { return capacity_; }
  u64 samples() const { return samples_; }
  /// The sum of the samples' weights.
  double total_weight() const { return total_weight_; }
  IdBatch& ids() { return ids_; }
  const IdBatch& ids() const { return ids_; }

  Tensor numbers() const;
  Tensor targets() const;
  /// Absent if the data has no weights.
  Tensor weights() const;
  /// The StepControls, whole and in parts.
  Tensor controls() const;
  /// A row for the dense weights, and one for the tables.
  Tensor update_controls() const;
  Tensor loss_control() const;
  Tensor dropout_control() const;
  Tensor average_share() const;

  /// What an objective needs beside the rows' own targets. The batch's source sets it.
  std::any labels;

 private:
  friend class DeviceBatches;

  /// Where a device that plans batches of `data` itself must put all but their ids.
  FloatPlaces float_places(const Dataset& data) const;
  /// Stands for such a batch, in place of gather() and commit().
  void adopt(Tensor ids, Tensor floats, u64 samples, bool weighted, bool grouped);
  void check(const Dataset& data, std::span<const u64> rows) const;
  void gather_bags(const Bags& bags, u32 field, std::span<const u64> rows);
  float* floats(u64 offset) { return reinterpret_cast<float*>(staging_.words() + offset); }

  Device* device_;
  BatchCapacity capacity_;
  u64 number_count_;
  u64 target_count_;
  std::vector<u32> single_fields_;
  std::vector<u32> pooled_fields_;
  u64 targets_at_;
  u64 weights_at_;
  u64 numbers_at_;
  IdBatch ids_;
  Staging staging_;
  u64 samples_ = 0;
  bool weighted_ = false;
  double total_weight_ = 0;
};

}  // namespace weft
