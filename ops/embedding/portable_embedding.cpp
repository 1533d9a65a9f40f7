#include "op_kernels.h"
#include "weft/ops/embedding/embedding_plan.h"
#include "weft/ops/embedding/projection.h"
#include "weft/ops/launching.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

class PortableEmbedding final : public Embedding::Kernels {
 public:
  explicit PortableEmbedding(EmbeddingSetup checked) : Kernels(std::move(checked)) {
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

  void lookup(const Tensor& output) override {
    // Each shard adds the rows that it holds.
    for (u32 shard = 0; shard < lookups_.size(); ++shard) {
      lookups_[shard].run(setup.tables.shards()[shard], output, {}, finish_steps(shard > 0));
    }
  }

  void project(const Tensor& weights, const Tensor& bias, bool accumulate, bool relu,
               const Tensor& output) override {
    projection().forward(weights, bias, finish_steps(accumulate, bool{bias}, relu), output);
  }

  void project_backward(const Tensor& output_gradient, const Tensor& weights,
                        const Tensor& weight_gradient) override {
    projection().backward(output_gradient, weights, weight_gradient);
  }

  bool projection_is_cheaper() const override { return projection_ && projection_->is_cheaper(); }

  void sum_gradients(const Tensor& output_gradient) override {
    sums_->sum_slots(output_gradient, setup.row_gradients);
  }

  void square_sums(const Tensor& partials) override {
    launch(*setup.device, op_kernels(), "embedding_square_sums",
           grid_of_partials(setup.row_gradients.size()),
           {learning_tables_, static_cast<u32>(learning_tables_.rows()), setup.batch->tensor(),
            setup.row_gradients, partials});
  }

  void update(const UpdateRule& rule, const Tensor& control, const TableState& state,
              const Tensor& output_gradient) override {
    if (learning_tables_.rows() == 0) return;
    const bool fused = output_gradient && !takes_whole_rows(setup);
    if (fused) {
      sums_->sum_pieces(output_gradient);
    } else if (output_gradient) {
      sum_gradients(output_gradient);
    }
    const Tensor& gradient = fused ? output_gradient : setup.row_gradients;
    const u32 summed = fused ? 0 : 1;
    const IdBatch& batch = *setup.batch;
    const u32 states = state_count(rule.kind);
    for (u32 shard = 0; shard < updates_.size(); ++shard) {
      const JobList& list = updates_[shard];
      const Tensor& values = setup.tables.shards()[shard];
      const Tensor first = states > 0 ? state.first.shards()[shard] : Tensor();
      const Tensor second = states > 1 ? state.second.shards()[shard] : Tensor();
      if (rule.kind == OptimizerKind::rowwise_adagrad) {
        launch(*setup.device, op_kernels(), "embedding_update_rowwise", list.grid,
               {list.jobs, list.tasks, sums_->fields(), batch.tensor(), batch.sample_bits(),
                gradient, gradient.stride(), sums_->pieces(), sums_->levels(), summed, control,
                values, first, rule.weight_decay, rule.epsilon});
        continue;
      }
      // clang-format off
      launch(*setup.device, op_kernels(), "embedding_update", list.grid,
             {list.jobs, list.tasks, sums_->fields(), batch.tensor(), batch.sample_bits(),
              gradient, gradient.stride(), sums_->pieces(), sums_->levels(), summed, control,
              values, first, second, static_cast<u32>(rule.kind), rule.weight_decay, rule.l1,
              rule.beta1, rule.beta2, rule.epsilon});
      // clang-format on
    }
  }

 private:
  void plan_lookups() {
    for (u32 shard = 0; shard < setup.tables.shards().size(); ++shard) {
      std::vector<FieldJob> fields = field_jobs(setup);
      for (const Tables::Part& part : setup.tables.parts()) {
        if (part.shard != shard) continue;
        for (const u32 field : setup.batch->table(part.table).fields) {
          fields[field].values = part.values.offset();
          fields[field].first_row = static_cast<u32>(part.first_row);
          fields[field].rows = static_cast<u32>(part.values.rows());
        }
      }
      lookups_.emplace_back(setup, fields, setup.options.combine == Combine::add);
    }
  }

  void plan_updates() {
    sums_ = std::make_unique<SumPlan>(setup, field_jobs(setup), setup.gradient_offsets);
    updates_ = shard_jobs(setup, sums_->tables(), true);
    std::vector<TableJob> learning;
    for (u32 table = 0; table < sums_->tables().size(); ++table) {
      if (!setup.tables.shapes()[table].frozen) learning.push_back(sums_->tables()[table]);
    }
    learning_tables_ = upload_structs(*setup.device, learning);
  }

  const PortableProjection& projection() const {
    if (projection_) return *projection_;
    fail(ErrorCode::out_of_memory,
         "embedding project: its products need {}, too much for {}; use lookup and matmul",
         format_bytes(PortableProjection::product_bytes(setup)), setup.device->info().name);
  }

  std::vector<LookupPlan> lookups_;
  std::unique_ptr<SumPlan> sums_;
  std::vector<JobList> updates_;
  Tensor learning_tables_;
  std::unique_ptr<PortableProjection> projection_;
};

}  // namespace

std::unique_ptr<Embedding::Kernels> make_portable_embedding(EmbeddingSetup setup) {
  return std::make_unique<PortableEmbedding>(std::move(setup));
}

}  // namespace weft
