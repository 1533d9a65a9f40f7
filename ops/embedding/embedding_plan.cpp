#include "weft/ops/embedding/embedding_plan.h"

#include "op_kernels.h"
#include "weft/ops/launching.h"

namespace weft {
namespace {

constexpr u32 kPieceBits = 5;
// The most pieces of the top level that one item may have to add.
constexpr u64 kTopPieces = 64;
// Tables starts each part on a multiple of this. Plans are made before any state is seen.
constexpr u64 kRowStateAlignment = 16;

// Small groups of whole rows, so that a processor's cores get even shares.
constexpr u32 kRowsInGroup = 16;

u32 job_group_size(const EmbeddingSetup& setup) {
  return takes_whole_rows(setup) ? kRowsInGroup : kGroupSize;
}

/// Gathers the groups that cover the slots or pieces of several jobs.
class RowTasks {
 public:
  explicit RowTasks(const EmbeddingSetup& setup) : setup_(&setup) {}

  void add(u64 job, u32 lanes, u64 rows) {
    for (u64 row = 0; row < rows; row += job_group_size(*setup_) / lanes) {
      tasks_.push_back({static_cast<u32>(job), static_cast<u32>(row)});
    }
  }

  JobList list(const Tensor& jobs) const {
    return {
        jobs, upload_structs(*setup_->device, tasks_), {tasks_.size(), job_group_size(*setup_)}};
  }

 private:
  const EmbeddingSetup* setup_;
  std::vector<GroupTask> tasks_;
};

}  // namespace

std::vector<FieldJob> field_jobs(const EmbeddingSetup& setup, u32 projected_width) {
  const bool projected = projected_width > 0;
  const bool side_by_side = !projected && setup.options.combine == Combine::concatenate;
  std::vector<FieldJob> jobs;
  u32 fours = 0;
  for (u32 index = 0; index < setup.field_columns.size(); ++index) {
    const IdField& field = setup.batch->shape().fields[index];
    const IdBatch::FieldPlace& place = setup.batch->field(index);
    jobs.push_back({.width = projected ? projected_width : setup.tables.shapes()[field.table].width,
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
    const bool mixed = place.fields.size() > 1 || field.pooling == Pooling::mean;
    const u64 most_lanes = takes_whole_rows(setup) ? 1 : kGroupSize;
    jobs.push_back({.sums = sum_offsets[table],
                    .width = field.width,
                    .lanes = static_cast<u32>(std::min(fours_in(field.width), most_lanes)),
                    .slot_count = static_cast<u32>(place.slot_count),
                    .slot_rows = static_cast<u32>(place.slot_rows),
                    .slot_starts = static_cast<u32>(place.slot_starts),
                    .uses = static_cast<u32>(place.uses),
                    .use_capacity = static_cast<u32>(place.use_capacity),
                    .column = mixed ? TableJob::kMixedUses : field.column});
  }
  return jobs;
}

std::vector<JobList> shard_jobs(const EmbeddingSetup& setup, const std::vector<TableJob>& tables,
                                bool skip_frozen) {
  std::vector<JobList> lists;
  for (u32 shard = 0; shard < setup.tables.shards().size(); ++shard) {
    std::vector<TableJob> jobs;
    RowTasks tasks(setup);
    u64 row_state = 0;
    for (const Tables::Part& part : setup.tables.parts()) {
      if (part.shard != shard) continue;
      TableJob job = tables[part.table];
      job.values = part.values.offset();
      job.row_state = row_state;
      job.first_row = static_cast<u32>(part.first_row);
      job.rows = static_cast<u32>(part.values.rows());
      row_state += round_up(job.rows, kRowStateAlignment);
      if (skip_frozen && setup.tables.shapes()[part.table].frozen) continue;
      tasks.add(jobs.size(), job.lanes, setup.batch->table(part.table).slot_capacity);
      jobs.push_back(job);
    }
    lists.push_back(tasks.list(upload_structs(*setup.device, jobs)));
  }
  return lists;
}

LookupPlan::LookupPlan(const EmbeddingSetup& setup, const std::vector<FieldJob>& fields, bool add)
    : setup_(&setup),
      fields_(upload_structs(*setup.device, fields)),
      fields_added_(add ? static_cast<u32>(fields.size()) : 1) {
  std::vector<u32> owners;
  for (u32 field = 0; field < fields.size(); field += fields_added_) {
    owners.insert(owners.end(), fours_in(fields[field].width), field);
  }
  owners_ = upload_structs(*setup.device, owners);
}

void LookupPlan::run(const Tensor& values, const Tensor& output, const Tensor& bias,
                     u32 steps) const {
  if (takes_whole_rows(*setup_)) {
    return launch(
        *setup_->device, op_kernels(), "embedding_lookup_rows",
        {ceil_div(output.rows(), kRowsInGroup), kRowsInGroup},
        {fields_, static_cast<u32>(fields_.rows()), static_cast<u32>(output.columns()),
         setup_->batch->tensor(), output.rows(), values, output, output.stride(), bias, steps});
  }
  launch(*setup_->device, op_kernels(), "embedding_lookup",
         grid_of_items(output.rows() * owners_.rows()),
         {fields_, owners_, static_cast<u32>(owners_.rows()), fields_added_,
          setup_->batch->tensor(), output.rows(), values, output, output.stride(), bias, steps});
}

SumPlan::SumPlan(const EmbeddingSetup& setup, const std::vector<FieldJob>& fields,
                 const std::vector<u64>& sum_offsets)
    : setup_(&setup),
      tables_(table_jobs(setup, fields, sum_offsets)),
      fields_(upload_structs(*setup.device, fields)) {
  u64 most_uses = 0;
  for (const TableJob& job : tables_) most_uses = std::max<u64>(most_uses, job.use_capacity);
  u32 levels = 0;
  while (!takes_whole_rows(setup) && most_uses >> (levels * kPieceBits) > kTopPieces) ++levels;

  RowTasks slot_tasks(setup);
  std::vector<RowTasks> piece_tasks(levels, RowTasks(setup));
  u64 piece_elements = 0;
  for (u32 table = 0; table < tables_.size(); ++table) {
    TableJob& job = tables_[table];
    job.pieces = piece_elements;
    slot_tasks.add(table, job.lanes, setup.batch->table(table).slot_capacity);
    for (u32 level = 1; level <= levels; ++level) {
      const u64 pieces = job.use_capacity >> (level * kPieceBits);
      piece_tasks[level - 1].add(table, job.lanes, pieces);
      piece_elements += pieces * round_up(job.width, 4);
    }
  }
  pieces_ = make_tensor(*setup.device, 1, piece_elements);
  slots_ = slot_tasks.list(upload_structs(*setup.device, tables_));
  for (const RowTasks& tasks : piece_tasks) levels_.push_back(tasks.list(slots_.jobs));
}

void SumPlan::sum_pieces(const Tensor& gradient) const {
  for (u32 level = 1; level <= levels(); ++level) {
    const JobList& list = levels_[level - 1];
    launch(*setup_->device, op_kernels(), "embedding_sum_pieces", list.grid,
           {list.jobs, list.tasks, fields_, setup_->batch->tensor(), setup_->batch->sample_bits(),
            gradient, gradient.stride(), pieces_, level});
  }
}

void SumPlan::sum_slots(const Tensor& gradient, const Tensor& sums) const {
  if (takes_whole_rows(*setup_)) {
    return launch(*setup_->device, op_kernels(), "embedding_sum_rows", slots_.grid,
                  {slots_.jobs, slots_.tasks, fields_, setup_->batch->tensor(),
                   setup_->batch->sample_bits(), gradient, gradient.stride(), sums});
  }
  sum_pieces(gradient);
  launch(*setup_->device, op_kernels(), "embedding_sum_slots", slots_.grid,
         {slots_.jobs, slots_.tasks, fields_, setup_->batch->tensor(), setup_->batch->sample_bits(),
          gradient, gradient.stride(), pieces_, levels(), sums});
}

}  // namespace weft
