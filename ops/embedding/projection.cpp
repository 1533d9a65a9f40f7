#include "weft/ops/embedding/projection.h"

#include "op_kernels.h"
#include "weft/ops/launching.h"
#include "weft/ops/tiling.h"

namespace weft {
namespace {

void add_tile_tasks(std::vector<GroupTask>& tasks, u32 job, u64 rows, u32 columns, u32 tile) {
  for (u32 row = 0; row < rows; row += tile) {
    for (u32 column = 0; column < columns; column += tile) tasks.push_back({job, row, column});
  }
}

}  // namespace

u64 PortableProjection::product_bytes(const EmbeddingSetup& setup) {
  u64 slots = 0;
  for (u32 table = 0; table < setup.tables.shapes().size(); ++table) {
    if (setup.is_among(TableChoice::unshared, table))
      slots += setup.batch->table(table).slot_capacity;
  }
  return slots * setup.options.projected_width * Tensor::kElementBytes;
}

PortableProjection::PortableProjection(const EmbeddingSetup& setup) : setup_(&setup) {
  Device& device = *setup.device;
  const u32 outputs = setup.options.projected_width;
  std::vector<FieldJob> fields = field_jobs(setup, TableChoice::unshared, outputs);
  std::vector<u64> product_offsets;
  std::vector<GroupTask> product_tasks, row_gradient_tasks, weight_gradient_tasks;
  u64 row_elements = 0;
  u64 product_elements = 0;
  for (u32 table = 0; table < setup.tables.shapes().size(); ++table) {
    product_offsets.push_back(product_elements);
    if (!setup.is_among(TableChoice::unshared, table)) {
      tables_.emplace_back();
      continue;
    }
    const IdBatch::TablePlace& place = setup.batch->table(table);
    const u32 width = setup.tables.shapes()[table].width;
    const u32 field = place.fields.front();
    fields[field].values = product_elements;
    fields[field].rows = static_cast<u32>(place.slot_capacity);
    tables_.push_back({setup.gradient_offsets[table], product_elements,
                       setup.field_columns[field] * outputs, width,
                       static_cast<u32>(place.slot_count)});
    product_elements += place.slot_capacity * outputs;
    row_elements = setup.gradient_offsets[table] + place.slot_capacity * width;
    add_tile_tasks(product_tasks, table, place.slot_capacity, outputs, kTile);
    add_tile_tasks(row_gradient_tasks, table, place.slot_capacity, width, kTile);
    add_tile_tasks(weight_gradient_tasks, table, width, outputs,
                   device.info().takes_gpu_forms() ? kWaveTile : kTile);
  }
  rows_ = make_tensor(device, 1, row_elements);
  products_ = make_tensor(device, 1, product_elements);
  jobs_ = upload_structs(device, tables_);
  product_tasks_ = upload_structs(device, product_tasks);
  gathers_ = shard_jobs(
      setup, table_jobs(setup, field_jobs(setup, TableChoice::unshared), setup.gradient_offsets),
      false);
  lookup_ = std::make_unique<LookupPlan>(setup, fields, true);
  if (!setup.options.trainable) return;
  row_gradient_tasks_ = upload_structs(device, row_gradient_tasks);
  weight_gradient_tasks_ = upload_structs(device, weight_gradient_tasks);
  sums_ = std::make_unique<SumPlan>(setup, fields, product_offsets);
}

void PortableProjection::multiply(ProjectionProduct kind, const Tensor& tasks, const Tensor& a,
                                  const Tensor& b, const Tensor& c) const {
  const auto run = [&](std::string_view kernel, u32 group_size, auto... rest) {
    launch(*setup_->device, op_kernels(), kernel, {tasks.rows(), group_size},
           {jobs_, tasks, setup_->batch->tensor(), setup_->options.projected_width,
            static_cast<u32>(kind), a, b, c, rest...});
  };
  if (!setup_->device->info().takes_gpu_forms()) return run("projection_packed", 1);
  // The weight gradient is small and deep.
  const u32 bits = kind == ProjectionProduct::weight_gradient ? 0 : 1;
  static_assert(kTile == 2 * kWaveTile);
  run("projection_tiled", kGroupSize,
      Tiling{bits, bits, setup_->device->options().precision}.word());
}

void PortableProjection::forward(const Tensor& weights, const Tensor& bias, u32 steps,
                                 const Tensor& output) const {
  for (u32 shard = 0; shard < gathers_.size(); ++shard) {
    const JobList& list = gathers_[shard];
    launch(*setup_->device, op_kernels(), "projection_gather", list.grid,
           {list.jobs, list.tasks, setup_->batch->tensor(), setup_->tables.shards()[shard],
            static_cast<u32>(setup_->tables.type()), rows_});
  }
  multiply(ProjectionProduct::rows, product_tasks_, rows_, weights, products_);
  lookup_->run(products_, output, bias, steps);
}

void PortableProjection::backward(const Tensor& output_gradient, const Tensor& weights,
                                  const Tensor& weight_gradient) const {
  sum_by_slot(output_gradient);
  multiply(ProjectionProduct::row_gradients, row_gradient_tasks_, products_, weights,
           setup_->row_gradients);
  multiply(ProjectionProduct::weight_gradient, weight_gradient_tasks_, rows_, products_,
           weight_gradient);
}

// Costs are in multiply-adds of the device's own FP32 product. The weights for GPUs come from the
// ratios of typical cards' data sheets, not from measurement.
bool PortableProjection::is_cheaper() const {
  const IdBatch& batch = *setup_->batch;
  const DeviceInfo& info = setup_->device->info();
  const double grouped_product = info.takes_gpu_forms() ? 2.5 : 1;
  const double moved_element = info.takes_gpu_forms() ? 25 : 6;
  const double extra_launches = info.takes_gpu_forms() ? 1e6 * info.compute_units : 1e5;
  const double any_product = setup_->device->options().precision == Precision::fp32 ? 1 : 0.25;
  const double products = setup_->options.trainable ? 3 : 1;
  const double passes = setup_->options.trainable ? 2 : 1;
  const double outputs = setup_->options.projected_width;

  double plain = 0;
  // Shared fields take about as many launches again.
  const bool shares = batch.shape().fields.size() > setup_->tables.shapes().size();
  double projected = extra_launches * (shares ? 2 : 1);
  for (u32 table = 0; table < setup_->tables.shapes().size(); ++table) {
    if (!setup_->is_among(TableChoice::unshared, table)) continue;
    const double width = setup_->tables.shapes()[table].width;
    const double ids = batch.id_count(batch.table(table).fields.front());
    const double slots = batch.slot_count(table);
    const double padded = round_up(batch.slot_count(table), kTile / 4) *
                          round_up(setup_->tables.shapes()[table].width, kTile / 4);
    plain += any_product * products * outputs * batch.samples() * width +
             moved_element * passes * (ids + batch.samples()) * width;
    projected += any_product * grouped_product * products * padded * outputs +
                 moved_element * passes * ((ids + slots) * outputs + slots * width);
  }
  return projected < plain;
}

}  // namespace weft
