#include "weft/ops/embedding/shared_fields.h"

#include "weft/ops/dense/dense.h"

namespace weft {

std::shared_ptr<const SharedFields> SharedFields::of(const EmbeddingSetup& whole) {
  EmbeddingSetup setup = whole;
  setup.choice = TableChoice::shared;
  setup.options.projected_width = 0;
  setup.width = 0;
  auto shared = std::make_shared<SharedFields>();
  std::vector<Run>& runs = shared->runs_;
  for (u32 field = 0; field < whole.field_columns.size(); ++field) {
    const u32 table = whole.batch->shape().fields[field].table;
    setup.field_columns[field] = setup.width;
    if (!setup.covers(table)) continue;
    if (runs.empty() || runs.back().weight_row + runs.back().width != whole.field_columns[field])
      runs.push_back({whole.field_columns[field], setup.width, 0});
    runs.back().width += whole.tables.shapes()[table].width;
    setup.width += whole.tables.shapes()[table].width;
  }
  if (runs.empty()) return nullptr;
  const u64 stride = round_up(setup.width, 4);
  shared->values_ = zeros(*setup.device, setup.batch->max_samples(), stride);
  if (setup.options.trainable)
    shared->gradient_ = make_tensor(*setup.device, setup.batch->max_samples(), stride);
  shared->kernels_ = make_embedding_kernels(std::move(setup));
  return shared;
}

Tensor SharedFields::columns(const Tensor& all, u64 first, u64 count) const {
  return all.slice_rows(0, kernels_->setup.batch->samples()).slice_columns(first, count);
}

void SharedFields::forward(const Tensor& weights, bool accumulate, const Tensor& output) const {
  const EmbeddingSetup& setup = kernels_->setup;
  profiled(*setup.device, lookup_event(setup),
           [&] { kernels_->lookup(columns(values_, 0, setup.width)); });
  for (const Run& run : runs_) {
    matmul(*setup.device, columns(values_, run.column, run.width),
           weights.slice_rows(run.weight_row, run.width), output,
           {.accumulate = std::exchange(accumulate, true)});
  }
}

void SharedFields::backward(const Tensor& output_gradient, const Tensor& weights,
                            const Tensor& weight_gradient, WeightGradient multiply) const {
  const EmbeddingSetup& setup = kernels_->setup;
  for (const Run& run : runs_) {
    multiply(columns(values_, run.column, run.width), output_gradient,
             weight_gradient.slice_rows(run.weight_row, run.width));
    matmul(*setup.device, output_gradient, weights.slice_rows(run.weight_row, run.width),
           columns(gradient_, run.column, run.width), {.transpose_b = true});
  }
  profiled(*setup.device, sum_gradients_event(setup),
           [&] { kernels_->sum_gradients(columns(gradient_, 0, setup.width)); });
}

}  // namespace weft
