#include "weft/ops/routing/row_router.h"

#include <numeric>

#include "op_kernels.h"
#include "weft/ops/embedding/embedding_plan.h"
#include "weft/ops/launching.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

struct RoutedTable {
  u32 slot_count = 0;
  u32 slot_rows = 0;
  u32 width = 0;
  u32 owners = 0;
};

struct Renumbering {
  enum class Kind : u32 { singles, bags, slots };

  Kind kind = Kind::singles;
  u32 count = 0;  ///< The word of the table's slot count, or of the field's first bag offset.
  u32 slots = 0;
  u32 target = 0;
  u32 stride = 0;
  u32 table = 0;
};

}  // namespace

void ListSizes::cover(const ListSizes& other) {
  rows = std::max(rows, other.rows);
  sharded_words = std::max(sharded_words, other.sharded_words);
  words = std::max(words, other.words);
}

Tensor upload_routed_tables(Device& device, const IdBatch& batch, const RowLayout& layout,
                            u32 owners) {
  std::vector<RoutedTable> routed;
  for (const u32 table : layout.tables) {
    const IdBatch::TablePlace& place = batch.table(table);
    routed.push_back({static_cast<u32>(place.slot_count), static_cast<u32>(place.slot_rows),
                      layout.widths[table], routed.size() < layout.sharded ? owners : 1});
  }
  return upload_structs(device, routed);
}

u32 routing_items(const Device& device) { return device.info().takes_gpu_forms() ? kGroupSize : 1; }

RowRouter::RowRouter(Device& device, const IdBatch& batch, const RowLayout& layout, u32 owners,
                     u64 most_steps)
    : device_(device),
      layout_(layout),
      owners_(owners),
      routed_(upload_routed_tables(device, batch, layout, owners)),
      counts_(make_tensor(device, most_steps, u64{owners} * layout.count())),
      host_counts_(counts_.size()) {
  using Kind = Renumbering::Kind;
  const auto word = [](u64 offset) { return static_cast<u32>(offset); };
  std::vector<Renumbering> arrays;
  for (u32 index = 0; index < layout.count(); ++index) {
    const IdBatch::TablePlace& table = batch.table(layout.tables[index]);
    // The CPU's tuned kernels find a slot's row in one array, and the dialect's in its record.
    const bool has_records = device.host() == nullptr;
    arrays.push_back({Kind::slots, word(table.slot_count), 0,
                      word(has_records ? table.records : table.slot_rows), has_records ? 4U : 1U,
                      index});
    for (const u32 field : table.fields) {
      const IdBatch::FieldPlace& place = batch.field(field);
      const bool is_single = batch.shape().fields[field].pooling == Pooling::none;
      arrays.push_back({is_single ? Kind::singles : Kind::bags, word(place.bag_offsets),
                        word(place.slots), word(place.ids), 1, index});
    }
    longest_array_ = std::max(longest_array_, table.use_capacity);
  }
  arrays_ = upload_structs(device, arrays);
}

Grid RowRouter::routes(const Tensor& plans) const {
  return {plans.rows() * counts_.columns(), routing_items(device_)};
}

ListSizes RowRouter::measure(const Tensor& plans) {
  launch(device_, op_kernels(), "route_count", routes(plans),
         {routed_, layout_.count(), owners_, plans, plans.stride(), counts_});
  download(device_, counts_.slice_rows(0, plans.rows()), host_counts_.data());
  ListSizes most;
  const u32* count = host_counts_.data();
  for (u64 list = 0; list < plans.rows() * owners_; ++list) {
    ListSizes sizes;
    for (u32 index = 0; index < layout_.count(); ++index, ++count) {
      sizes.rows += *count;
      sizes.words += u64{*count} * layout_.widths[layout_.tables[index]];
      if (index < layout_.sharded) sizes.sharded_words = sizes.words;
    }
    most.cover(sizes);
  }
  require(most.words >> 31 == 0,
          "a batch's distinct rows take {}, too much to send; lower the batch size",
          format_bytes(most.words * Tensor::kElementBytes));
  return most;
}

u64 RowRouter::entries(u64 step, u32 owner) const {
  const u32* const counts = host_counts_.data() + (step * owners_ + owner) * layout_.count();
  return std::accumulate(counts, counts + layout_.count(), u64{0});
}

void RowRouter::list(const Tensor& plans, const PlannedLists& lists, bool as_slots) const {
  const Tensor words = lists.of_steps(plans.rows());
  launch(device_, op_kernels(), "route_list", routes(plans),
         {routed_, layout_.count(), owners_, plans, plans.stride(), counts_, as_slots ? 1U : 0U,
          words, words.stride(), lists.stride()});
}

void RowRouter::renumber(const Tensor& plans, u64 samples, const Tensor& list) const {
  const u32 items = routing_items(device_);
  const u64 parts = items == 1 ? 1 : std::clamp<u64>(longest_array_ / items / 4, 1, 32);
  launch(device_, op_kernels(), "route_renumber", {plans.rows() * arrays_.rows() * parts, items},
         {arrays_, static_cast<u32>(arrays_.rows()), static_cast<u32>(parts),
          static_cast<u32>(samples), plans, plans.stride(), list ? 1U : 0U, list, layout_.count()});
}

}  // namespace weft
