#include "weft/ops/planning/id_sorter.h"

#include "op_kernels.h"
#include "weft/ops/embedding/embedding_plan.h"
#include "weft/ops/launching.h"

namespace weft {
namespace {

/// One tile of a table. Members named as in IdBatch's places are offsets into its words.
struct SortTask {
  u64 keys = 0;
  u32 tile = 0;
  u32 first_field = 0;
  u32 fields = 0;
  u32 passes = 0;
  u32 digit_bits = 0;
  u32 slot_count = 0;
  u32 slot_rows = 0;
  u32 slot_starts = 0;
  u32 uses = 0;
  u32 records = 0;
  u32 piece_lists = 0;
  u32 use_capacity = 0;
};

constexpr u64 kSortCounters = 4096;

u64 most_uses_of_a_table(const IdBatch& batch) {
  u64 most = 1;
  for (u32 table = 0; table < batch.shape().table_rows.size(); ++table)
    most = std::max(most, batch.table(table).use_capacity);
  return most;
}

}  // namespace

// A key searches each of the other runs, so the passes are as few as eight ways allow, and then as
// narrow as they can be.
u32 merge_ways(u64 runs) {
  const u64 bits = std::bit_width(runs - 1);
  return static_cast<u32>(std::min(runs, u64{1} << ceil_div(bits, ceil_div(bits, 3))));
}

// A processor's group is one item, which takes a whole list.
PlanningShape::PlanningShape(const Device& device, u64 entries) : tile(static_cast<u32>(entries)) {
  constexpr u32 kEntriesForItem = 8;
  if (!device.info().takes_gpu_forms()) return;
  items = std::max(power_of_two_for(ceil_div(entries, kEntriesForItem), kGroupSize), 32U);
  tile = items * kEntriesForItem;
}

// Two arrays of 8-byte keys.
u64 IdSorter::words_for_step(const IdBatch& batch) {
  u64 uses = 0;
  for (u32 table = 0; table < batch.shape().table_rows.size(); ++table)
    uses += batch.table(table).use_capacity;
  return 4 * uses;
}

IdSorter::IdSorter(Device& device, const IdBatch& batch, Tensor fields, u64 most_steps)
    : device_(device),
      batch_(batch),
      most_uses_(most_uses_of_a_table(batch)),
      shape_(device, most_uses_),
      fields_(std::move(fields)),
      keys_(make_tensor(device, most_steps, words_for_step(batch))) {
  std::vector<SortTask> tasks;
  u64 keys = 0;
  u64 first_field = 0;
  for (u32 table = 0; table < batch.shape().table_rows.size(); ++table) {
    const IdBatch::TablePlace& place = batch.table(table);
    // An item clears and adds up a counter for each digit, so it gets about as many as it has keys.
    const u64 own_keys = std::min<u64>(place.use_capacity, shape_.tile) / shape_.items;
    const u64 widest = std::clamp<u64>(std::bit_width(own_keys), 4,
                                       std::bit_width(kSortCounters / shape_.items) - 1);
    const u64 bits = std::bit_width(batch.shape().table_rows[table] - 1);
    const u64 passes = ceil_div(bits, widest);
    const auto word = [](u64 value) { return static_cast<u32>(value); };
    for (u32 tile = 0; tile == 0 || u64{tile} * shape_.tile < place.use_capacity; ++tile) {
      tasks.push_back({keys, tile, word(first_field), word(place.fields.size()), word(passes),
                       word(ceil_div(bits, std::max<u64>(passes, 1))), word(place.slot_count),
                       word(place.slot_rows), word(place.slot_starts), word(place.uses),
                       word(place.records), word(place.piece_lists), word(place.use_capacity)});
    }
    keys += 2 * place.use_capacity;
    first_field += place.fields.size();
  }
  tasks_ = upload_structs(device, tasks);
  if (most_uses_ > shape_.tile)
    tallies_ = make_tensor(device, most_steps * tasks.size(), batch.piece_levels() + 2);
}

void IdSorter::queue(const PlannedRequests& steps) const {
  const Grid tiles{steps.requests.rows() * tasks_.rows(), shape_.items};
  const auto run = [&](std::string_view kernel, Grid grid, const auto&... more) {
    launch(device_, op_kernels(), kernel, grid,
           {steps.requests, steps.listed, tasks_, static_cast<u32>(tasks_.rows()), steps.plans,
            steps.plans.stride(), keys_, keys_.stride() / 2, shape_.tile, batch_.piece_levels(),
            more...});
  };
  if (!tallies_) return run("plan_groups", tiles, fields_, batch_.sample_bits());
  run("plan_sort_tiles", tiles, fields_, batch_.sample_bits(), tallies_);
  u32 merged = 0;
  for (u64 run_size = shape_.tile; run_size < most_uses_; ++merged) {
    const u32 ways = merge_ways(ceil_div(most_uses_, run_size));
    run("plan_merge_runs", grid_of_items(tiles.groups * shape_.tile), tallies_, merged,
        static_cast<u32>(run_size), ways);
    run_size *= ways;
  }
  for (const u32 writes : {0U, 1U}) run("plan_list_slots", tiles, tallies_, merged, writes);
}

}  // namespace weft
