#pragma once

#include <span>
#include <vector>

#include "weft/ops/embedding/id_shape.h"
#include "weft/ops/staging.h"

namespace weft {

/// A batch's ids, and the plan that groups them by table row. commit() makes the plan on the host
/// and sends it in one copy; a device that holds the rows makes the same plan itself.
///
/// A "slot" is one distinct row of a table in this batch; slots are in row order. A "use" is one
/// lookup of a slot, stored as sample | field << sample_bits(); a slot's uses are in field order,
/// then sample order. All arrays lie in one run of words, at places fixed at construction.
class WEFT_API IdBatch {
 public:
  struct FieldPlace {
    u64 ids = 0;
    u64 slots = 0;        ///< For each id, its slot in the field's table.
    u64 bag_offsets = 0;  ///< samples + 1 of them, for a pooled field.
    u64 capacity = 0;     ///< The most ids.
  };

  struct TablePlace {
    u64 slot_count = 0;  ///< One word.
    u64 slot_rows = 0;
    u64 slot_starts = 0;  ///< slot count + 1 indices into the uses.
    u64 uses = 0;
    u64 slot_capacity = 0;
    u64 use_capacity = 0;
    std::vector<u32> fields;
    // Dialect kernels alone read these two, and the tuned CPU's plan lacks them.
    u64 records = 0;  ///< For each slot: its row, where its uses begin and end, and the first use.
    /// For each level of pieces, their count and then each one's first use. A slot has as many
    /// pieces of 2^(level · kPieceBits) uses as fit, from its own first use on.
    u64 piece_lists = 0;
  };

  static constexpr u32 kPieceBits = 4;

  /// `bag_capacities` holds, for each pooled field in order, the most ids in any one batch. Without
  /// `has_hot_ids`, a slot's uses are summed in one go, which saves a launch.
  IdBatch(Device& device, IdShape shape, u64 max_samples, std::span<const u64> bag_capacities = {},
          bool has_hot_ids = true);

  /// Fill these, then call commit().
  u32* ids(u32 field) { return staging_.words() + fields_[field].ids; }
  u32* bag_offsets(u32 field) { return staging_.words() + fields_[field].bag_offsets; }

  /// Checks the ids, groups them if `grouped`, and sends everything to the device. Only plain
  /// lookups work without grouping.
  void commit(u64 samples, bool grouped = true);

  /// Stands for a plan that the device has made in `words`. What the host reads, such as
  /// slot_count(), stays that of the last commit().
  void adopt(Tensor words, u64 samples, bool grouped) {
    staging_.replace(std::move(words));
    samples_ = samples;
    grouped_ = grouped;
  }

  const IdShape& shape() const { return shape_; }
  u64 samples() const { return samples_; }
  u64 max_samples() const { return max_samples_; }
  bool grouped() const { return grouped_; }
  u32 sample_bits() const { return sample_bits_; }
  u32 piece_levels() const { return piece_levels_; }
  /// The words that a plan without grouping fills.
  u64 ungrouped_words() const { return ungrouped_words_; }
  const FieldPlace& field(u32 index) const { return fields_[index]; }
  const TablePlace& table(u32 index) const { return tables_[index]; }

  const u32* words() const { return staging_.words(); }
  const Tensor& tensor() const { return staging_.tensor(); }

  u64 id_count(u32 field) const;
  u64 slot_count(u32 table) const { return words()[tables_[table].slot_count]; }
  u64 total_ids() const;
  u64 total_slots() const;

 private:
  void check_field(u32 field) const;
  void group_table(u32 table);

  Device* device_;
  IdShape shape_;
  u64 max_samples_;
  u32 sample_bits_;
  u32 piece_levels_ = 0;
  u64 samples_ = 0;
  bool grouped_ = false;
  u64 ungrouped_words_ = 0;
  std::vector<FieldPlace> fields_;
  std::vector<TablePlace> tables_;
  std::vector<std::vector<u64>> sort_space_;
  Staging staging_;
};

}  // namespace weft
