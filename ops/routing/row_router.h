#pragma once

#include "weft/ops/embedding/id_batch.h"
#include "weft/ops/routing/row_lists.h"

namespace weft {

/// The most that any of some lists holds.
struct ListSizes {
  u64 rows = 0;
  u64 sharded_words = 0;  ///< Of its message, up to the tables that every owner has.
  u64 words = 0;

  void cover(const ListSizes& other);
  bool operator==(const ListSizes&) const = default;
};

/// Turns grouped plans into lists of the distinct rows that each owner is asked for. `plans` has
/// the words of an IdBatch in each row. The device must outlive it.
class RowRouter {
 public:
  RowRouter(Device& device, const IdBatch& batch, const RowLayout& layout, u32 owners,
            u64 most_steps);

  /// Waits for the device. Each of the next two needs this call on the same plans.
  ListSizes measure(const Tensor& plans);
  /// Lists the rows as their owners number them.
  void list_rows(const Tensor& plans, const PlannedLists& lists) const {
    list(plans, lists, false);
  }
  /// Lists the same rows by their slots in the plan.
  void list_slots(const Tensor& plans, const PlannedLists& lists) const {
    list(plans, lists, true);
  }
  /// The entries of a step's list for one owner.
  u64 entries(u64 step, u32 owner) const;

  /// Has the plans name each row by its slot or, given a list with an entry for each slot, by that.
  void renumber(const Tensor& plans, u64 samples, const Tensor& list = {}) const;

 private:
  void list(const Tensor& plans, const PlannedLists& lists, bool as_slots) const;
  Grid routes(const Tensor& plans) const;

  Device& device_;
  RowLayout layout_;
  u32 owners_;
  Tensor routed_;
  Tensor arrays_;
  u64 longest_array_ = 0;
  Tensor counts_;
  std::vector<u32> host_counts_;
};

/// The tables as routing.kernel knows them.
Tensor upload_routed_tables(Device& device, const IdBatch& batch, const RowLayout& layout,
                            u32 owners);
/// The items in a group that goes through one table's rows.
u32 routing_items(const Device& device);

}  // namespace weft
