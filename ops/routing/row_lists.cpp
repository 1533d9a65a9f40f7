#include "weft/ops/routing/row_lists.h"

#include "weft/ops/launching.h"
#include "weft/support/fail.h"

namespace weft {

void RowArrays::add(const Tables& tables, bool as_floats) {
  const auto add_array = [&](Tensor Tables::Part::*array) {
    u32 column = 0;
    for (const Tables::Part& part : tables.parts()) {
      // A frozen table has no state.
      if ((part.*array).rows() == 0) continue;
      RowRun& run = runs.emplace_back(RowRun{part.table, part.first_row, part.*array});
      if (part.first_row == 0) {
        column = widths[part.table];
        widths[part.table] +=
            as_floats ? run.rows.columns() : ceil_div(run.row_bytes(), Tensor::kElementBytes);
      }
      run.column = column;
    }
  };
  add_array(&Tables::Part::values);
  add_array(&Tables::Part::scales);
}

ListWork::ListWork(const Device& device, const RowLayout& layout, const RowLists& lists) {
  constexpr u32 kRowsForProcessor = 64;
  const bool on_gpu = device.info().takes_gpu_forms();
  if (on_gpu) {
    for (const u32 table : layout.tables)
      lanes = std::max(lanes, power_of_two_for(layout.widths[table] / 4, 32));
  } else {
    run = kRowsForProcessor;
  }
  runs = static_cast<u32>(std::max<u64>(ceil_div(lists.room, run), 1));
  const u64 items = lists.words.rows() * runs * lanes;
  require(items >> 31 == 0, "a step cannot move {} rows; lower the batch size", lists.room);
  grid = on_gpu ? grid_of_items(items) : Grid{items, 1};
}

}  // namespace weft
