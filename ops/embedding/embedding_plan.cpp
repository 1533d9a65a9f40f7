#include "weft/ops/embedding/embedding_plan.h"

#include "op_kernels.h"
#include "weft/ops/checks.h"
#include "weft/ops/launching.h"

namespace weft {
namespace {

// Tables starts each part on a multiple of this. Plans are made before any state is seen.
constexpr u64 kRowStateAlignment = 16;

constexpr u32 kRowsInGroup = 16;

/// Gathers the groups that cover the slots or pieces of several jobs.
struct RowTasks {
  void add(u64 job, u32 lanes, u64 rows) {
    if (lanes == 0) return;
    const u32 rows_in_group = group_size / lanes;
    const auto stride = static_cast<u32>(round_up(rows, rows_in_group));
    for (u32 first = 0; first < stride; first += rows_in_group)
      tasks.push_back({static_cast<u32>(job), first, stride});
  }

  JobList list(Device& device, const Tensor& jobs) const {
    return {jobs, upload_structs(device, tasks), {tasks.size(), group_size}};
  }

  u32 group_size;
  std::vector<RowTask> tasks;
};

/// A little over the present batch's count at `word`, so that few groups idle or go round twice.
u64 expected_count(const EmbeddingSetup& setup, u64 word, u64 capacity) {
  if (!setup.options.batch_is_typical || !setup.batch->grouped()) return capacity;
  const u64 count = setup.batch->words()[word];
  return std::min(capacity, count + count / 20 + 1);
}

}  // namespace

// Small groups of whole rows, so that a processor's cores get even shares.
u32 slot_group_size(const Device& device) {
  return device.info().takes_gpu_forms() ? kTileItems : kRowsInGroup;
}

u64 expected_slots(const EmbeddingSetup& setup, u32 table) {
  const IdBatch::TablePlace& place = setup.batch->table(table);
  return expected_count(setup, place.slot_count, place.slot_capacity);
}

std::vector<FieldJob> field_jobs(const EmbeddingSetup& setup, TableChoice choice,
                                 u32 projected_width) {
  const bool projected = projected_width > 0;
  const bool side_by_side = !projected && setup.options.combine == Combine::concatenate;
  std::vector<FieldJob> jobs;
  u32 fours = 0;
  for (u32 index = 0; index < setup.field_columns.size(); ++index) {
    const IdField& field = setup.batch->shape().fields[index];
    const IdBatch::FieldPlace& place = setup.batch->field(index);
    const u32 width = projected ? projected_width : setup.tables.shapes()[field.table].width;
    jobs.push_back({.width = setup.is_among(choice, field.table) ? width : 0,
                    .ids = static_cast<u32>(projected ? place.slots : place.ids),
                    .pooling = field.pooling,
                    .bag_offsets = static_cast<u32>(place.bag_offsets),
                    .column = side_by_side ? static_cast<u32>(setup.field_columns[index]) : 0,
                    .first_four = fours});
    if (side_by_side) fours += fours_in(jobs.back().width);
  }
  return jobs;
}

std::vector<TableJob> table_jobs(const EmbeddingSetup& setup, const std::vector<FieldJob>& fields,
                                 const std::vector<u64>& sum_offsets) {
  std::vector<TableJob> jobs;
  for (u32 table = 0; table < sum_offsets.size(); ++table) {
    const IdBatch::TablePlace& place = setup.batch->table(table);
    const FieldJob field = place.fields.empty() ? FieldJob{.width = 1} : fields[place.fields[0]];
    const bool mixed = place.fields.size() > 1 || is_scaled(field.pooling);
    const u64 most_lanes = takes_whole_rows(setup) ? 1 : kTileItems;
    jobs.push_back({.sums = sum_offsets[table],
                    .width = field.width,
                    .lanes = static_cast<u32>(std::min(fours_in(field.width), most_lanes)),
                    .slot_count = static_cast<u32>(place.slot_count),
                    .records = static_cast<u32>(place.records),
                    .piece_lists = static_cast<u32>(place.piece_lists),
                    .uses = static_cast<u32>(place.uses),
                    .use_capacity = static_cast<u32>(place.use_capacity),
                    .column = mixed ? TableJob::kMixedUses : field.column,
                    .table = table,
                    .slot_rows = static_cast<u32>(place.slot_rows)});
  }
  return jobs;
}

std::vector<JobList> shard_jobs(const EmbeddingSetup& setup, const std::vector<TableJob>& tables,
                                bool skip_frozen) {
  std::vector<JobList> lists;
  for (u32 shard = 0; shard < setup.tables.shards().size(); ++shard) {
    std::vector<TableJob> jobs;
    RowTasks tasks{slot_group_size(*setup.device)};
    u64 row_state = 0;
    for (const Tables::Part& part : setup.tables.parts()) {
      if (part.shard != shard) continue;
      TableJob job = tables[part.table];
      job.values = part.values.offset();
      job.scales = part.scales.offset();
      job.row_state = row_state;
      job.first_row = static_cast<u32>(part.first_row);
      job.rows = static_cast<u32>(part.values.rows());
      const bool frozen = setup.tables.shapes()[part.table].frozen;
      if (!frozen) row_state += round_up(job.rows, kRowStateAlignment);
      if (skip_frozen && frozen) continue;
      tasks.add(jobs.size(), job.lanes, expected_slots(setup, part.table));
      jobs.push_back(job);
    }
    lists.push_back(tasks.list(*setup.device, upload_structs(*setup.device, jobs)));
  }
  return lists;
}

LookupPlan::LookupPlan(const EmbeddingSetup& setup, std::vector<FieldJob> fields, bool add)
    : setup_(&setup) {
  std::erase_if(fields, [](const FieldJob& field) { return field.width == 0; });
  if (add) fields_added_ = static_cast<u32>(fields.size());
  std::vector<u32> owners;
  for (u32 field = 0; field < fields.size(); field += fields_added_) {
    owners.insert(owners.end(), fours_in(fields[field].width), field);
  }
  std::tie(fields_, owners_) = upload_together(*setup.device, fields, owners);
}

void LookupPlan::run(const Tensor& values, const Tensor& output, const Tensor& bias,
                     u32 steps) const {
  if (takes_whole_rows(*setup_)) {
    return launch(*setup_->device, op_kernels(), "embedding_lookup_rows",
                  {ceil_div(output.rows(), kRowsInGroup), kRowsInGroup},
                  {fields_, static_cast<u32>(fields_.rows()), static_cast<u32>(output.columns()),
                   setup_->batch->tensor(), output.rows(), values, static_cast<u32>(values.type()),
                   output, output.stride(), bias, steps});
  }
  const u64 items = output.rows() * owners_.rows();
  require(items < kMaxDimension * 2 - kGroupSize,
          "embedding lookup: an output of {} is more than 2^34 elements", output.shape());
  if (values.type() != ElementType::fp32) {
    return launch(*setup_->device, op_kernels(), "embedding_decode", grid_of_items(items),
                  {fields_, owners_, static_cast<u32>(owners_.rows()), fields_added_,
                   setup_->batch->tensor(), static_cast<u32>(items), values,
                   static_cast<u32>(values.type()), output, output.stride(), bias, steps});
  }
  launch(
      *setup_->device, op_kernels(), "embedding_lookup", grid_of_items(items),
      {fields_, owners_, static_cast<u32>(owners_.rows()), fields_added_, setup_->batch->tensor(),
       static_cast<u32>(items), values, output, output.stride(), bias, steps});
}

SumPlan::SumPlan(const EmbeddingSetup& setup, const std::vector<FieldJob>& fields,
                 const std::vector<u64>& sum_offsets)
    : setup_(&setup), tables_(table_jobs(setup, fields, sum_offsets)) {
  Device& device = *setup.device;
  RowTasks slot_tasks{slot_group_size(device)};
  std::vector<RowTasks> piece_tasks(setup.batch->piece_levels(), RowTasks{kGroupSize});
  u64 piece_elements = 0;
  for (u32 table = 0; table < tables_.size(); ++table) {
    TableJob& job = tables_[table];
    job.pieces = piece_elements;
    slot_tasks.add(table, job.lanes, expected_slots(setup, table));
    u64 list = job.piece_lists;
    u64 pieces = job.use_capacity;
    for (RowTasks& tasks : piece_tasks) {
      pieces >>= IdBatch::kPieceBits;
      tasks.add(table, job.lanes, expected_count(setup, list, pieces));
      piece_elements += pieces * round_up(job.width, 4);
      list += 1 + pieces;
    }
  }
  pieces_ = make_tensor(device, 1, piece_elements);
  Tensor jobs;
  std::tie(jobs, fields_) = upload_together(device, tables_, fields);
  slots_ = slot_tasks.list(device, jobs);
  for (const RowTasks& tasks : piece_tasks) levels_.push_back(tasks.list(device, jobs));
  if (!piece_tasks.empty()) first_level_tasks_ = std::move(piece_tasks[0].tasks);
}

void SumPlan::sum_pieces(const Tensor& gradient, u32 first_level) const {
  for (u32 level = first_level; level <= levels_.size(); ++level) {
    const JobList& list = levels_[level - 1];
    launch(*setup_->device, op_kernels(), "embedding_sum_pieces", list.grid,
           {list.jobs, list.tasks, fields_, setup_->batch->tensor(), setup_->batch->sample_bits(),
            gradient, stride32(gradient), pieces_, level});
  }
}

void SumPlan::sum_slots(const Tensor& gradient, const Tensor& sums) const {
  const IdBatch& batch = *setup_->batch;
  if (takes_whole_rows(*setup_)) {
    return launch(*setup_->device, op_kernels(), "embedding_sum_rows", slots_.grid,
                  {slots_.jobs, slots_.tasks, fields_, batch.tensor(), batch.sample_bits(),
                   gradient, stride32(gradient), sums});
  }
  sum_pieces(gradient);
  launch(*setup_->device, op_kernels(), "embedding_sum_slots", slots_.grid,
         {slots_.jobs, slots_.tasks, fields_, batch.tensor(), batch.sample_bits(), gradient,
          stride32(gradient), pieces_, batch.piece_levels(), sums});
}

}  // namespace weft
