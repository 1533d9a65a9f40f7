#include "weft/ops/planning/batch_planner.h"

#include "op_kernels.h"
#include "weft/ops/embedding/embedding_plan.h"
#include "weft/ops/launching.h"

namespace weft {
namespace {

/// Members named as in IdBatch's places are offsets into its words.
struct PlanField {
  u64 source = 0;  ///< Where a pooled field's ids start among the rows.
  u64 source_offsets = 0;
  u64 counts = 0;
  u32 index = 0;
  u32 pooled = 0;
  u32 ids = 0;
  u32 slots = 0;
  u32 bag_offsets = 0;
  u32 unused = 0;
};

u32 table_count(const IdBatch& batch) { return static_cast<u32>(batch.shape().table_rows.size()); }

u64 plan_words(const IdBatch& batch, bool grouped) {
  return grouped ? batch.tensor().size() : batch.ungrouped_words();
}

}  // namespace

BatchPlanner::BatchPlanner(Device& device, const IdBatch& batch, const FloatPlaces& floats,
                           Tensor rows, const EncodedPlaces& places, Tensor totals,
                           const PlannerSettings& settings)
    : device_(device),
      batch_(batch),
      float_places_(floats),
      rows_(std::move(rows)),
      row_places_(places),
      totals_(std::move(totals)),
      settings_(settings),
      bag_shape_(device, batch.max_samples()),
      requests_(make_tensor(device, settings.steps, sizeof(PlanRequest) / Tensor::kElementBytes)),
      plans_(make_tensor(device, settings.steps, plan_words(batch, settings.grouped))),
      // Each step's numbers start on a cache line.
      floats_(make_tensor(device, settings.steps, round_up(floats.words, 16))),
      chosen_rows_(make_tensor(device, settings.steps, batch.max_samples())) {
  describe_fields(upload_counts(std::exchange(settings_.counts, {})));
}

u64 BatchPlanner::bytes_for_step(const IdBatch& batch, const FloatPlaces& floats, bool grouped) {
  const u64 keys = grouped ? IdSorter::words_for_step(batch) : 0;
  return (plan_words(batch, grouped) + floats.words + batch.max_samples() + keys) *
         Tensor::kElementBytes;
}

std::vector<u64> BatchPlanner::upload_counts(std::span<const std::vector<std::uint16_t>> counts) {
  std::vector<u64> offsets(table_count(batch_));
  std::vector<std::uint16_t> all;
  for (std::size_t table = 0; table < counts.size(); ++table) {
    offsets[table] = all.size();
    all.insert(all.end(), counts[table].begin(), counts[table].end());
  }
  all.resize(round_up(all.size(), 2));
  counts_ = make_tensor(device_, 1, all.size() / 2);
  upload(device_, counts_, all.data());
  return offsets;
}

void BatchPlanner::describe_fields(const std::vector<u64>& count_offsets) {
  std::vector<PlanField> all, single, pooled, by_table;
  for (const IdField& field : batch_.shape().fields) {
    const auto index = static_cast<u32>(all.size());
    const IdBatch::FieldPlace& place = batch_.field(index);
    const bool is_pooled = field.pooling != Pooling::none;
    const EncodedPlaces::Bags bags =
        is_pooled ? row_places_.bags[pooled.size()] : EncodedPlaces::Bags();
    all.push_back({bags.ids, bags.offsets, count_offsets[field.table], index, is_pooled ? 1U : 0U,
                   static_cast<u32>(place.ids), static_cast<u32>(place.slots),
                   static_cast<u32>(place.bag_offsets)});
    (is_pooled ? pooled : single).push_back(all.back());
    if (is_pooled) most_bag_ids_ = std::max(most_bag_ids_, place.capacity);
  }
  for (u32 table = 0; table < table_count(batch_); ++table) {
    for (const u32 field : batch_.table(table).fields) by_table.push_back(all[field]);
  }
  single_fields_ = upload_structs(device_, single);
  pooled_fields_ = upload_structs(device_, pooled);
  const u64 bag_tiles = pooled.size() * ceil_div(batch_.max_samples(), bag_shape_.tile);
  if (bag_tiles > 0) bag_tallies_ = make_tensor(device_, settings_.steps, bag_tiles);
  if (settings_.grouped)
    sorter_.emplace(device_, batch_, upload_structs(device_, by_table), settings_.steps);
}

void BatchPlanner::send(std::span<const PlanRequest> requests) const {
  const auto bytes = static_cast<double>(requests.size_bytes());
  profiled(device_, {.name = "upload", .activity = Activity::transfer, .bytes = bytes},
           [&] { upload(device_, requests_.slice_rows(0, requests.size()), requests.data()); });
}

void BatchPlanner::queue_bags(const PlannedRequests& steps, u32 samples) const {
  const u64 lists = steps.requests.rows() * pooled_fields_.rows();
  const auto run = [&](std::string_view kernel, Grid grid, const auto&... more) {
    launch(device_, op_kernels(), kernel, grid,
           {steps.requests, steps.listed, plans_, plans_.stride(), rows_, pooled_fields_,
            static_cast<u32>(pooled_fields_.rows()), chosen_rows_, samples, more...});
  };
  const auto tiles = static_cast<u32>(ceil_div(samples, bag_shape_.tile));
  for (u32 writes = tiles > 1 ? 0 : 1; writes <= 1; ++writes) {
    run("plan_bag_offsets", {lists * tiles, bag_shape_.items}, tiles, bag_shape_.tile, bag_tallies_,
        writes);
  }
  const bool on_gpu = device_.info().takes_gpu_forms();
  const u32 items = on_gpu ? kGroupSize : 1;
  const u32 ids_for_item = on_gpu ? 4 : 16384;
  const auto groups = static_cast<u32>(ceil_div(most_bag_ids_, u64{items} * ids_for_item));
  run("plan_bag_ids", {lists * groups, items}, groups, ids_for_item, settings_.seed, counts_,
      settings_.id_dropout, settings_.grouped ? 1U : 0U, batch_.sample_bits());
}

void BatchPlanner::queue(u64 steps, u64 samples) const {
  const PlannedRequests planned{requests_.slice_rows(0, steps), settings_.listed_rows ? 1U : 0U,
                                plans_};
  const auto sample_count = static_cast<u32>(samples);
  const auto singles = static_cast<u32>(single_fields_.rows());
  const u64 row_words = singles + float_places_.numbers_in_row;
  const u32 lanes = device_.info().takes_gpu_forms() ? power_of_two_for(row_words / 4, 32) : 1;
  const u64 elements = steps * (plans_.columns() + floats_.columns());
  profiled(device_, op_event("plan batches", 0, elements), [&] {
    // clang-format off
    launch(device_, op_kernels(), "plan_samples", grid_of_items(steps * samples * lanes),
           {requests_, static_cast<u32>(steps), sample_count, lanes, settings_.shuffled_rows,
            settings_.sequence_length, planned.listed, settings_.listed_rows, settings_.drawn_rows,
            settings_.seed, rows_, single_fields_, singles, row_places_.ids,
            float_places_.numbers_in_row, row_places_.numbers, row_places_.targets,
            row_places_.weights, counts_, settings_.id_dropout, chosen_rows_, plans_,
            plans_.stride(), floats_, floats_.stride(), float_places_.numbers,
            float_places_.targets, float_places_.weights, float_places_.targets_in_row});
    // clang-format on
    if (float_places_.weights > 0) {
      launch(device_, op_kernels(), "plan_total_weights", {steps, kGroupSize},
             {requests_, planned.listed, floats_.slice_columns(float_places_.weights, samples),
              floats_.stride(), totals_});
    }
    if (pooled_fields_.rows() > 0) queue_bags(planned, sample_count);
    if (sorter_) sorter_->queue(planned);
  });
}

}  // namespace weft
