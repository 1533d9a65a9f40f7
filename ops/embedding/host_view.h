#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "weft/ops/embedding/embedding_kernels.h"

// Tables and an IdBatch as plain pointers, for the tuned kernels.
namespace weft::cpu {

/// The locality that prefetches into L2, which can wait for more lines at once than L1 can.
constexpr int kIntoL2 = 2;

/// Finds the rows of one table. Host tables have one part unless a limit was set on purpose.
class TableRows {
 public:
  TableRows() = default;
  TableRows(const Tables& tables, u32 table) {
    const auto& parts = tables.parts();
    if (parts.empty()) return;
    parts_ = &*std::partition_point(parts.begin(), parts.end(),
                                    [&](const Tables::Part& part) { return part.table < table; });
    first_part_ = parts_->values.host_data<void>();
    first_scales_ = parts_->scales.host_data();
    first_part_rows_ = parts_->values.rows();
    width_ = parts_->values.columns();
  }

  explicit operator bool() const { return parts_ != nullptr; }
  u64 width() const { return width_; }
  ElementType type() const { return parts_->values.type(); }

  template <class Element>
  Element* at(u64 row) const {
    if (row < first_part_rows_) [[likely]] {
      return static_cast<Element*>(first_part_) + row * width_;
    }
    const Tables::Part& part = part_of(row);
    return part.values.host_data<Element>() + (row - part.first_row) * width_;
  }
  float* operator[](u64 row) const { return at<float>(row); }

  /// What a row's elements are multiplied by.
  template <class Element>
  float scale(u64 row) const {
    if constexpr (std::is_same_v<Element, std::int8_t>) return *scale_at(row);
    return 1;
  }

  /// Asks for every cache line of a row. GCC drops a call to a function that only prefetches.
  template <class Element, int kLocality = 3>
  [[gnu::always_inline]] void prefetch(u64 row) const {
    constexpr u64 kInLine = 64 / sizeof(Element);
    const Element* const elements = at<Element>(row);
    for (u64 i = 0; i < width_; i += kInLine) __builtin_prefetch(elements + i, 0, kLocality);
    if ((reinterpret_cast<std::uintptr_t>(elements) | width_ * sizeof(Element)) % 64 != 0)
      __builtin_prefetch(elements + width_ - 1, 0, kLocality);
    prefetch_scale<Element>(row);
  }
  template <class Element>
  [[gnu::always_inline]] void prefetch_scale(u64 row) const {
    if constexpr (std::is_same_v<Element, std::int8_t>) __builtin_prefetch(scale_at(row));
  }

 private:
  const Tables::Part& part_of(u64 row) const {
    const Tables::Part* part = parts_;
    while (row >= part->first_row + part->values.rows()) ++part;
    return *part;
  }

  const float* scale_at(u64 row) const {
    if (row < first_part_rows_) [[likely]] {
      return first_scales_ + row;
    }
    const Tables::Part& part = part_of(row);
    return part.scales.host_data() + (row - part.first_row);
  }

  const Tables::Part* parts_ = nullptr;
  void* first_part_ = nullptr;
  const float* first_scales_ = nullptr;
  u64 first_part_rows_ = 0;
  u64 width_ = 0;
};

struct HostField {
  u32 table;
  Pooling pooling;
  u64 column;
  const u32* ids;
  const u32* slots;
  const u32* bag_offsets;  ///< Null without pooling.

  u64 first_id(u64 sample) const { return bag_offsets ? bag_offsets[sample] : sample; }
  /// What each id of a sample's bag counts for.
  float share(u64 sample) const {
    if (!is_scaled(pooling)) return 1;
    const auto count = static_cast<float>(bag_offsets[sample + 1] - bag_offsets[sample]);
    return 1 / (pooling == Pooling::mean ? count : std::sqrt(count));
  }
};

struct HostTable {
  TableRows rows;
  bool frozen;
  bool is_scaled;  ///< Whether the pooling of any of its fields is.
  const u32* slot_rows;
  const u32* slot_starts;
  const u32* uses;
  float* gradients;
};

struct HostView {
  explicit HostView(const EmbeddingSetup& setup) {
    const IdBatch& batch = *setup.batch;
    const u32* const words = batch.words();
    for (u32 index = 0; index < setup.tables.shapes().size(); ++index) {
      const IdBatch::TablePlace& place = batch.table(index);
      float* const gradients = setup.row_gradients.host_data();
      tables.push_back({TableRows(setup.tables, index), setup.tables.shapes()[index].frozen, false,
                        words + place.slot_rows, words + place.slot_starts, words + place.uses,
                        gradients ? gradients + setup.gradient_offsets[index] : nullptr});
    }
    for (u32 index = 0; index < batch.shape().fields.size(); ++index) {
      const auto [table, pooling] = batch.shape().fields[index];
      const IdBatch::FieldPlace& place = batch.field(index);
      fields.push_back({table, pooling, setup.field_columns[index], words + place.ids,
                        words + place.slots,
                        pooling == Pooling::none ? nullptr : words + place.bag_offsets});
      tables[table].is_scaled |= is_scaled(pooling);
    }
  }

  std::vector<HostField> fields;
  std::vector<HostTable> tables;
};

/// A run of one table's slots: one task.
struct SlotRun {
  u32 table;
  u32 begin;
  u32 end;
};

/// What work on a table's slots costs, and how much of it makes a task.
struct SlotCost {
  u64 for_slot;
  u64 for_use;
  u64 in_task;

  u64 runs(u64 slots, u64 uses) const {
    return ceil_div(slots * for_slot + uses * for_use, in_task);
  }
};

/// Appends runs of about equal cost that cover a table's slots. A hot id weighs by its uses.
inline void cut_slots(const HostTable& source, u32 table, u64 slots, const SlotCost& cost,
                      std::vector<SlotRun>& runs) {
  if (slots == 0) return;
  const u32* const starts = source.slot_starts;
  const auto cost_before = [&](u64 slot) {
    return slot * cost.for_slot + starts[slot] * cost.for_use;
  };
  const u64 count = cost.runs(slots, starts[slots]);
  u32 begin = 0;
  for (u64 run = 1; run <= count; ++run) {
    const u64 goal = cost_before(slots) * run / count;
    const u32* const end =
        std::partition_point(starts + begin, starts + slots,
                             [&](const u32& start) { return cost_before(&start - starts) < goal; });
    if (end == starts + begin) continue;
    runs.push_back({table, begin, static_cast<u32>(end - starts)});
    begin = runs.back().end;
  }
}

}  // namespace weft::cpu
