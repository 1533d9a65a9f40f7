#include "weft/ops/routing/row_mover.h"

#include "op_kernels.h"
#include "weft/ops/embedding/embedding_plan.h"
#include "weft/ops/launching.h"

namespace weft {
namespace {

struct MovedRun {
  u64 offset = 0;
  u32 first_row = 0;
  u32 rows = 0;
  u32 bytes = 0;
  u32 column = 0;
  u32 width = 0;
  u32 unused = 0;
};

}  // namespace

RowMover::RowMover(Device& device, RowLayout layout, std::span<const RowRun> runs,
                   std::optional<u32> own)
    : device_(device), layout_(std::move(layout)), own_(own) {
  std::vector<u32> places(layout_.widths.size(), layout_.count());
  for (u32 place = 0; place < layout_.count(); ++place) places[layout_.tables[place]] = place;
  std::vector<RowRun> by_address(runs.begin(), runs.end());
  std::ranges::stable_sort(by_address, {},
                           [](const RowRun& run) { return run.rows.byte_offset(); });

  std::vector<std::vector<MovedRun>> moved;
  for (const RowRun& run : by_address) {
    const u32 place = places[run.table];
    if (place == layout_.count()) continue;
    std::size_t index = 0;
    while (index < moved.size() && (&launches_[index].buffer.buffer() != &run.rows.buffer() ||
                                    moved[index][place].rows > 0))
      ++index;
    if (index == moved.size()) {
      launches_.push_back({run.rows, {}});
      moved.emplace_back(layout_.count());
    }
    moved[index][place] = {run.rows.byte_offset() - launches_[index].buffer.byte_offset(),
                           static_cast<u32>(run.first_row),
                           static_cast<u32>(run.rows.rows()),
                           static_cast<u32>(run.row_bytes()),
                           run.column,
                           layout_.widths[run.table]};
  }
  for (std::size_t index = 0; index < moved.size(); ++index)
    launches_[index].runs = upload_structs(device, moved[index]);
}

void RowMover::move(const RowLists& lists, const Tensor& messages, bool packs) const {
  const ListWork work(device_, layout_, lists);
  profiled(device_, op_event("move rows", 0, 2 * messages.size()), [&] {
    for (const Launch& each : launches_) {
      launch(
          device_, op_kernels(), "route_move", work.grid,
          {each.runs, layout_.count(), own_ ? layout_.sharded : layout_.count(), own_.value_or(0),
           lists.words, lists.words.stride(), static_cast<u32>(lists.words.rows()), work.lanes,
           work.run, work.runs, each.buffer, messages, messages.stride(), packs ? 1U : 0U});
    }
  });
}

}  // namespace weft
