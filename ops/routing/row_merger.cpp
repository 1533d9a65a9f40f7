#include "weft/ops/routing/row_merger.h"

#include "op_kernels.h"
#include "weft/ops/embedding/embedding_plan.h"
#include "weft/ops/launching.h"
#include "weft/ops/routing/row_router.h"

namespace weft {
namespace {

struct MergedTable {
  u64 sums = 0;
  u32 columns = 0;
  u32 column = 0;
  u32 width = 0;
  u32 slot_count = 0;
  u32 slot_rows = 0;
  u32 slot_starts = 0;
  u32 records = 0;
  u32 unused = 0;
};

}  // namespace

RowMerger::RowMerger(Device& device, const IdBatch& batch, RowLayout layout,
                     std::span<const Embedding* const> sets)
    : device_(device),
      batch_(batch),
      layout_(std::move(layout)),
      routed_(upload_routed_tables(device, batch, layout_, 1)) {
  const auto word = [](u64 offset) { return static_cast<u32>(offset); };
  std::vector<u32> columns(layout_.widths.size());
  for (const Embedding* const set : sets) {
    const Tensor first = set->row_gradients(0);
    std::vector<MergedTable> tables;
    for (const u32 table : layout_.tables) {
      const IdBatch::TablePlace& place = batch.table(table);
      const Tensor sums = set->row_gradients(table);
      tables.push_back({sums.offset() - first.offset(), word(sums.columns()), columns[table],
                        layout_.widths[table], word(place.slot_count), word(place.slot_rows),
                        word(place.slot_starts), word(place.records)});
      columns[table] += word(sums.columns());
    }
    sets_.push_back({upload_structs(device, tables), first});
  }
}

void RowMerger::reserve(PlannedLists lists, u64 most_steps) {
  lists_ = std::move(lists);
  const u64 workers = lists_.of_step(0).words.rows();
  links_ = {};
  links_ = make_tensor(device_, most_steps, workers * workers * lists_.room());
  slot_counts_ = make_tensor(device_, most_steps, layout_.count());
}

void RowMerger::match(u64 steps) const {
  const Tensor words = lists_.of_steps(steps);
  launch(device_, op_kernels(), "route_match", {steps * layout_.count(), routing_items(device_)},
         {routed_, layout_.count(), static_cast<u32>(words.rows()), words, words.stride(),
          lists_.stride(), lists_.room(), links_, slot_counts_});
}

void RowMerger::merge(u64 step, const Tensor& messages, bool sharded_only) const {
  const RowLists lists = lists_.of_step(step);
  const ListWork work(device_, layout_, lists);
  profiled(device_, op_event("merge rows", messages.size(), 2 * messages.size()), [&] {
    for (const Set& set : sets_) {
      launch(device_, op_kernels(), "route_merge", work.grid,
             {set.tables, layout_.count(), sharded_only ? layout_.sharded : layout_.count(),
              lists.words, lists.words.stride(), static_cast<u32>(lists.words.rows()), work.lanes,
              work.run, work.runs, lists.room, links_.slice_rows(step, 1),
              slot_counts_.slice_rows(step, 1), messages, messages.stride(), batch_.tensor(),
              set.sums});
    }
  });
}

}  // namespace weft
