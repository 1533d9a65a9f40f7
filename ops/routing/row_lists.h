#pragma once

#include <vector>

#include "weft/ops/embedding/tables.h"

// Rows of tables on their way between devices, or between a device and the host.
//
// A list names rows. For each table in the layout's order it says where that table's rows start
// among its entries, and then where they end; then the same for their words in a message; then come
// the entries. A message holds the rows of one list, each with all its arrays side by side.
namespace weft {

/// A contiguous run of one table's rows in one array, such as its values or their state.
struct RowRun {
  u32 table = 0;
  u64 first_row = 0;
  Tensor rows;
  u32 column = 0;  ///< The word at which the array starts in a message's row.

  u64 row_bytes() const { return rows.columns() * element_bytes(rows.type()); }
};

/// All that travels for a row.
struct RowArrays {
  explicit RowArrays(u64 tables) : widths(tables) {}

  /// Adds an array to each table's rows, and one for their scales if they have any. With
  /// `as_floats` it takes the room that its gradient would.
  void add(const Tables& tables, bool as_floats = false);

  std::vector<RowRun> runs;
  std::vector<u32> widths;  ///< For each table, the words of a row in a message.
};

struct RowLayout {
  std::vector<u32> tables;  ///< Those whose rows travel.
  /// So many of them come first and are sharded: of n owners, row r is row r / n of owner r % n.
  /// Every owner has all rows of the others.
  u32 sharded = 0;
  std::vector<u32> widths;  ///< As in RowArrays.

  u32 count() const { return static_cast<u32>(tables.size()); }
  /// The words of a list before its entries.
  u64 header() const { return 2 * (tables.size() + 1); }
};

/// The lists of one step.
struct RowLists {
  Tensor words;  ///< A row for each peer.
  u64 room = 0;  ///< None has more entries.
};

/// Lists for each peer and each of several steps.
class PlannedLists {
 public:
  PlannedLists() = default;
  PlannedLists(Device& device, const RowLayout& layout, u64 peers, u64 steps, u64 room)
      : room_(room),
        stride_(layout.header() + room),
        words_(zeros(device, peers, steps * stride_)) {}

  u64 room() const { return room_; }
  /// From one step's list to the next.
  u64 stride() const { return stride_; }
  /// A row for each peer, with its lists for the first steps.
  Tensor of_steps(u64 steps) const { return words_.slice_columns(0, steps * stride_); }
  RowLists of_step(u64 step) const {
    return {words_.slice_columns(step * stride_, stride_), room_};
  }

 private:
  u64 room_ = 0;
  u64 stride_ = 0;
  Tensor words_;
};

/// How a launch covers the entries of lists. An item takes every `lanes`th four of `run` rows.
struct ListWork {
  ListWork(const Device& device, const RowLayout& layout, const RowLists& lists);

  u32 lanes = 1;
  u32 run = 1;
  u32 runs = 1;  ///< In each list.
  Grid grid;
};

}  // namespace weft
