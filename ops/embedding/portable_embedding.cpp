#include "weft/ops/embedding/portable_embedding.h"

#include "op_kernels.h"
#include "weft/ops/launching.h"
#include "weft/support/fail.h"

namespace weft {

PortableEmbedding::PortableEmbedding(EmbeddingSetup checked) : Kernels(std::move(checked)) {
  plan_lookups();
  if (setup.options.trainable) plan_updates();
  // Projection only saves time, so a model whose products would not fit goes without it.
  const DeviceInfo& info = setup.device->info();
  if (setup.options.projected_width > 0 &&
      PortableProjection::product_bytes(setup) <=
          std::min(info.max_buffer_bytes, info.memory_bytes / 8)) {
    projection_ = std::make_unique<PortableProjection>(setup);
  }
}

void PortableEmbedding::plan_lookups() {
  for (u32 shard = 0; shard < setup.tables.shards().size(); ++shard) {
    std::vector<FieldJob> fields = field_jobs(setup, setup.choice);
    for (const Tables::Part& part : setup.tables.parts()) {
      if (part.shard != shard) continue;
      for (const u32 field : setup.batch->table(part.table).fields) {
        fields[field].values = part.values.offset();
        fields[field].scales = part.scales.offset();
        fields[field].first_row = static_cast<u32>(part.first_row);
        fields[field].rows = static_cast<u32>(part.values.rows());
      }
    }
    lookups_.emplace_back(setup, fields, setup.options.combine == Combine::add);
  }
}

void PortableEmbedding::plan_updates() {
  sums_ = std::make_unique<SumPlan>(setup, field_jobs(setup, setup.choice), setup.gradient_offsets);
  updates_ = shard_jobs(setup, sums_->tables(), true);
  std::vector<TableJob> learning;
  for (u32 table = 0; table < sums_->tables().size(); ++table) {
    if (!setup.tables.shapes()[table].frozen) learning.push_back(sums_->tables()[table]);
  }
  learning_tables_ = upload_structs(*setup.device, learning);
}

const PortableProjection& PortableEmbedding::projection() const {
  if (projection_) return *projection_;
  fail(ErrorCode::out_of_memory,
       "embedding project: its products need {}, too much for {}; use lookup and matmul",
       format_bytes(PortableProjection::product_bytes(setup)), setup.device->info().name);
}

void PortableEmbedding::lookup(const Tensor& output) {
  // Each shard adds the rows that it holds.
  for (u32 shard = 0; shard < lookups_.size(); ++shard) {
    lookups_[shard].run(setup.tables.shards()[shard], output, {}, finish_steps(shard > 0));
  }
}

void PortableEmbedding::project(const Tensor& weights, const Tensor& bias, bool accumulate,
                                bool relu, const Tensor& output) {
  projection().forward(weights, bias, finish_steps(accumulate, bool{bias}, relu), output);
}

void PortableEmbedding::project_backward(const Tensor& output_gradient, const Tensor& weights,
                                         const Tensor& weight_gradient,
                                         const ResultSink* /*sink*/) {
  projection().backward(output_gradient, weights, weight_gradient);
}

void PortableEmbedding::sum_gradients(const Tensor& output_gradient) {
  sums_->sum_slots(output_gradient, setup.row_gradients);
}

void PortableEmbedding::square_sums(const Tensor& partials) {
  launch(*setup.device, op_kernels(), "embedding_square_sums",
         grid_of_partials(setup.row_gradients.size()),
         {learning_tables_, static_cast<u32>(learning_tables_.rows()), setup.batch->tensor(),
          setup.row_gradients, partials});
}

void PortableEmbedding::list_updates(const UpdateRule& rule, const Tensor& control,
                                     const TableState& state, const Tensor& output_gradient,
                                     std::vector<ShardUpdate>& updates) const {
  const u32 states = state_count(rule.kind);
  for (u32 shard = 0; shard < updates_.size(); ++shard) {
    if (updates_[shard].grid.groups == 0) continue;
    updates.push_back({.list = updates_[shard],
                       .fields = sums_->fields(),
                       .gradient = output_gradient ? output_gradient : setup.row_gradients,
                       .pieces = sums_->pieces(),
                       .summed = !output_gradient,
                       .values = setup.tables.shards()[shard],
                       .first = states > 0 ? state.first.shards()[shard] : Tensor(),
                       .second = states > 1 ? state.second.shards()[shard] : Tensor(),
                       .step = state.step,
                       .overflows = state.overflows,
                       .words = setup.batch->tensor(),
                       .sample_bits = setup.batch->sample_bits(),
                       .piece_levels = setup.batch->piece_levels(),
                       .control = control});
  }
}

void PortableEmbedding::update(const UpdateRule& rule, const Tensor& control,
                               const TableState& state, const Tensor& output_gradient) {
  if (!learns()) return;
  const bool sums_on_the_way = output_gradient && !takes_whole_rows(setup);
  if (sums_on_the_way) {
    sums_->sum_pieces(output_gradient);
  } else if (output_gradient) {
    sum_gradients(output_gradient);
  }
  list_updates(rule, control, state, sums_on_the_way ? output_gradient : Tensor(), listed_);
  launch_updates(*setup.device, {}, rule, listed_);
  listed_.clear();
}

std::unique_ptr<Embedding::Kernels> make_portable_embedding(EmbeddingSetup setup) {
  return std::make_unique<PortableEmbedding>(std::move(setup));
}

}  // namespace weft
