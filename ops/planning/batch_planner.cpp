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

struct PlanTable {
  u64 keys = 0;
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
  u32 unused = 0;
};

constexpr u64 kSortCounters = 4096;
/// Two arrays of 8-byte keys.
constexpr u64 kSortWordsForUse = 4;

u32 table_count(const IdBatch& batch) { return static_cast<u32>(batch.shape().table_rows.size()); }

u64 use_capacity(const IdBatch& batch) {
  u64 uses = 0;
  for (u32 table = 0; table < table_count(batch); ++table) uses += batch.table(table).use_capacity;
  return uses;
}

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
      requests_(make_tensor(device, settings.steps, sizeof(PlanRequest) / Tensor::kElementBytes)),
      plans_(make_tensor(device, settings.steps, plan_words(batch, settings.grouped))),
      // Each step's numbers start on a cache line.
      floats_(make_tensor(device, settings.steps, round_up(floats.words, 16))),
      chosen_rows_(make_tensor(device, settings.steps, batch.max_samples())) {
  describe_fields(upload_counts(std::exchange(settings_.counts, {})));
  describe_tables();
}

u64 BatchPlanner::bytes_for_step(const IdBatch& batch, const FloatPlaces& floats, bool grouped) {
  const u64 keys = grouped ? kSortWordsForUse * use_capacity(batch) : 0;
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
  }
  for (u32 table = 0; table < table_count(batch_); ++table) {
    for (const u32 field : batch_.table(table).fields) by_table.push_back(all[field]);
  }
  single_fields_ = upload_structs(device_, single);
  pooled_fields_ = upload_structs(device_, pooled);
  fields_by_table_ = upload_structs(device_, by_table);
}

void BatchPlanner::describe_tables() {
  u64 most_uses = batch_.max_samples();
  for (u32 table = 0; table < table_count(batch_); ++table)
    most_uses = std::max(most_uses, batch_.table(table).use_capacity);
  if (device_.info().takes_gpu_forms())
    sort_items_ = std::max(power_of_two_for(most_uses / 8, kGroupSize), 32U);
  if (!settings_.grouped) return;

  std::vector<PlanTable> tables;
  u64 keys = 0;
  u32 fields = 0;
  for (u32 table = 0; table < table_count(batch_); ++table) {
    const IdBatch::TablePlace& place = batch_.table(table);
    // An item clears and adds up a counter for each digit, so it gets about as many as it has keys.
    const u64 widest = std::clamp<u64>(std::bit_width(place.use_capacity / sort_items_), 4,
                                       std::bit_width(kSortCounters / sort_items_) - 1);
    const u64 bits = std::bit_width(batch_.shape().table_rows[table] - 1);
    const u64 passes = ceil_div(bits, widest);
    const auto word = [](u64 value) { return static_cast<u32>(value); };
    tables.push_back({keys, fields, word(place.fields.size()), word(passes),
                      word(ceil_div(bits, std::max<u64>(passes, 1))), word(place.slot_count),
                      word(place.slot_rows), word(place.slot_starts), word(place.uses),
                      word(place.records), word(place.piece_lists), word(place.use_capacity)});
    keys += 2 * place.use_capacity;
    fields += tables.back().fields;
  }
  tables_ = upload_structs(device_, tables);
  keys_ = make_tensor(device_, settings_.steps, kSortWordsForUse * use_capacity(batch_));
}

void BatchPlanner::send(std::span<const PlanRequest> requests) const {
  const auto bytes = static_cast<double>(requests.size_bytes());
  profiled(device_, {.name = "upload", .activity = Activity::transfer, .bytes = bytes},
           [&] { upload(device_, requests_.slice_rows(0, requests.size()), requests.data()); });
}

void BatchPlanner::queue(u64 steps, u64 samples) const {
  const auto sample_count = static_cast<u32>(samples);
  const auto singles = static_cast<u32>(single_fields_.rows());
  const u64 row_words = singles + float_places_.numbers_in_row;
  const u32 lanes = device_.info().takes_gpu_forms() ? power_of_two_for(row_words / 4, 32) : 1;
  const u64 elements = steps * (plans_.columns() + floats_.columns());
  profiled(device_, op_event("plan batches", 0, elements), [&] {
    // clang-format off
    launch(device_, op_kernels(), "plan_samples", grid_of_items(steps * samples * lanes),
           {requests_, static_cast<u32>(steps), sample_count, lanes, settings_.shuffled_rows,
            settings_.listed_rows ? 1U : 0U, settings_.listed_rows,
            settings_.seed, rows_, single_fields_, singles, row_places_.ids,
            float_places_.numbers_in_row, row_places_.numbers, row_places_.targets,
            row_places_.weights, counts_, settings_.id_dropout, chosen_rows_, plans_,
            plans_.stride(), floats_, floats_.stride(), float_places_.numbers,
            float_places_.targets, float_places_.weights, float_places_.targets_in_row});
    // clang-format on
    if (float_places_.weights > 0) {
      launch(device_, op_kernels(), "plan_total_weights", {steps, kGroupSize},
             {requests_, sample_count, floats_.slice_columns(float_places_.weights, samples),
              floats_.stride(), totals_});
    }
    launch(device_, op_kernels(), "plan_bags", {steps * pooled_fields_.rows(), sort_items_},
           {requests_, sample_count, settings_.seed, rows_, pooled_fields_,
            static_cast<u32>(pooled_fields_.rows()), counts_, settings_.id_dropout, chosen_rows_,
            plans_, plans_.stride()});
    launch(device_, op_kernels(), "plan_groups", {steps * tables_.rows(), sort_items_},
           {tables_, static_cast<u32>(tables_.rows()), fields_by_table_, sample_count,
            batch_.sample_bits(), batch_.piece_levels(), plans_, plans_.stride(), keys_,
            keys_.stride() / 2});
  });
}

}  // namespace weft
