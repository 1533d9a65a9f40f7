#include "weft/ops/embedding/embedding.h"

#include "weft/ops/checks.h"
#include "weft/ops/dense/dense.h"
#include "weft/ops/embedding/embedding_kernels.h"
#include "weft/ops/embedding/row_codec.h"
#include "weft/ops/embedding/shared_fields.h"
#include "weft/ops/launching.h"
#include "weft/ops/optimizer/update_cost.h"

namespace weft {
namespace {

void check_tables(const IdBatch& batch, const Tables& tables, const EmbeddingOptions& options) {
  const auto& shapes = tables.shapes();
  const auto& rows = batch.shape().table_rows;
  require(shapes.size() == rows.size(), "embedding: the batch has ids for {} tables, not {}",
          rows.size(), shapes.size());
  require(options.projected_width == 0 || options.combine == Combine::concatenate,
          "embedding: only concatenated fields can be projected");
  bool has_unshared = false;
  for (u32 table = 0; table < shapes.size(); ++table) {
    require(
        shapes[table].rows >= (options.renumbered ? batch.table(table).slot_capacity : rows[table]),
        "embedding: table {} has {} rows, but the batch has ids for {}", table, shapes[table].rows,
        rows[table]);
    require(options.combine == Combine::concatenate || shapes[table].width == shapes[0].width,
            "embedding: cannot add table 0 of width {} and table {} of width {}", shapes[0].width,
            table, shapes[table].width);
    has_unshared |= batch.table(table).fields.size() == 1;
  }
  require(options.projected_width == 0 || has_unshared || shapes.empty(),
          "embedding: projection needs a table that has just one field");
}

EmbeddingSetup lay_out_embedding(Device& device, const IdBatch& batch, Tables tables,
                                 const EmbeddingOptions& options) {
  check_tables(batch, tables, options);
  EmbeddingSetup setup{&device, &batch, std::move(tables), options};
  const auto& shapes = setup.tables.shapes();
  for (const IdField& field : batch.shape().fields) {
    setup.field_columns.push_back(options.combine == Combine::concatenate ? setup.width : 0);
    setup.width = setup.field_columns.back() + shapes[field.table].width;
  }
  require(setup.width <= kMaxDimension, "embedding: {} columns are more than 2^31", setup.width);

  // Each table starts on a cache line.
  constexpr u64 kAlignment = 16;
  u64 elements = 0;
  for (u32 table = 0; table < shapes.size(); ++table) {
    setup.gradient_offsets.push_back(elements);
    elements += round_up(batch.table(table).slot_capacity * shapes[table].width, kAlignment);
  }
  const bool is_spared =
      !options.needs_row_gradients && options.projected_width == 0 && device.host() != nullptr;
  if (options.trainable && !is_spared) setup.row_gradients = zeros(device, 1, elements);
  return setup;
}

/// What an op touches in this batch, for the profiler. `looked_up` and `distinct` count elements.
struct EmbeddingTraffic {
  u64 looked_up = 0;
  u64 ids = 0;
  u64 slots = 0;
  u64 distinct = 0;
  u64 columns = 0;
};

EmbeddingTraffic traffic_of(const EmbeddingSetup& setup, TableChoice choice,
                            bool skip_frozen = false) {
  EmbeddingTraffic traffic;
  if (setup.device->profiler() == nullptr) return traffic;
  const IdBatch& batch = *setup.batch;
  for (u32 table = 0; table < setup.tables.shapes().size(); ++table) {
    const TableShape& shape = setup.tables.shapes()[table];
    if ((skip_frozen && shape.frozen) || !setup.is_among(choice, table)) continue;
    traffic.columns += batch.table(table).fields.size() * shape.width;
    for (const u32 field : batch.table(table).fields) {
      traffic.ids += batch.id_count(field);
      traffic.looked_up += batch.id_count(field) * shape.width;
    }
    if (!batch.grouped()) continue;
    traffic.slots += batch.slot_count(table);
    traffic.distinct += batch.slot_count(table) * shape.width;
  }
  return traffic;
}

/// The four-byte words that so many elements of the tables take, in so many rows.
u64 stored_words(const EmbeddingSetup& setup, u64 elements, u64 rows) {
  const ElementType type = setup.tables.type();
  return (elements * element_bytes(type) + rows * scale_bytes(type)) / Tensor::kElementBytes;
}

void require_grouped(std::string_view op, const EmbeddingSetup& setup) {
  require(setup.batch->grouped(), "{}: needs a batch that was committed with grouping", op);
}

void require_trainable(std::string_view op, const EmbeddingSetup& setup) {
  require(setup.options.trainable, "{}: this embedding was not made trainable", op);
}

void require_backward(std::string_view op, const EmbeddingSetup& setup) {
  require_trainable(op, setup);
  require_grouped(op, setup);
}

void require_row_gradients(std::string_view op, const EmbeddingSetup& setup) {
  require(setup.row_gradients || !setup.options.trainable,
          "{}: this embedding was made without row gradients", op);
}

void require_projection_weights(std::string_view op, std::string_view name,
                                const EmbeddingSetup& setup, const Tensor& weights) {
  require(setup.options.projected_width > 0 && setup.width > 0,
          "{}: this embedding was made without a projected width, or has no fields", op);
  require_shape(op, name, weights, setup.width, setup.options.projected_width);
  require_contiguous(op, name, weights);
}

void require_table_state(std::string_view name, const Tables& tables, const Tables& state,
                         bool one_for_each_row) {
  const auto matches = [&](const Tables::Part& part, const Tables::Part& other) {
    if (tables.shapes()[part.table].frozen) return true;
    return other.values.type() == ElementType::fp32 && part.shard == other.shard &&
           part.values.rows() == other.values.rows() &&
           other.values.columns() == (one_for_each_row ? 1 : part.values.columns());
  };
  require(std::ranges::equal(tables.parts(), state.parts(), matches),
          "embedding update: the {} state must be laid out like the tables, with {}", name,
          one_for_each_row ? "one element for each row" : "the same widths");
}

}  // namespace

ProfileEvent lookup_event(const EmbeddingSetup& setup) {
  const EmbeddingTraffic traffic = traffic_of(setup, setup.choice);
  const u64 outputs = setup.batch->samples() * setup.width;
  const u64 additions = traffic.looked_up - std::min(traffic.looked_up, outputs);
  return op_event("embedding lookup", additions,
                  traffic.ids + stored_words(setup, traffic.looked_up, traffic.ids) + outputs);
}

ProfileEvent sum_gradients_event(const EmbeddingSetup& setup) {
  const EmbeddingTraffic traffic = traffic_of(setup, setup.choice);
  return op_event("embedding sum gradients", traffic.looked_up,
                  traffic.ids + traffic.looked_up + traffic.distinct);
}

ProfileEvent project_backward_event(const EmbeddingSetup& setup) {
  const EmbeddingTraffic traffic = traffic_of(setup, TableChoice::unshared);
  const u64 outputs = setup.options.projected_width;
  return op_event(
      "embedding project backward", (4 * traffic.distinct + traffic.ids) * outputs,
      2 * (traffic.distinct + traffic.columns * outputs) + setup.batch->samples() * outputs);
}

ProfileEvent update_event(const EmbeddingSetup& setup, OptimizerKind kind, bool sums) {
  const EmbeddingTraffic traffic = traffic_of(setup, setup.choice, true);
  const u64 gradients = std::max(sums ? traffic.looked_up : 0, traffic.distinct);
  const u64 states =
      kind == OptimizerKind::rowwise_adagrad ? traffic.slots : state_count(kind) * traffic.distinct;
  return op_event("embedding update",
                  gradients - traffic.distinct + traffic.distinct * update_flops(kind),
                  gradients + 2 * (stored_words(setup, traffic.distinct, 0) + states));
}

std::unique_ptr<Embedding::Kernels> make_embedding_kernels(EmbeddingSetup setup) {
  const auto make = setup.device->host() ? make_host_embedding : make_portable_embedding;
  return make(std::move(setup));
}

Embedding::Embedding(Device& device, const IdBatch& batch, Tables tables,
                     EmbeddingOptions options) {
  kernels_ = make_embedding_kernels(lay_out_embedding(device, batch, std::move(tables), options));
  if (options.projected_width > 0) kernels_->shared = SharedFields::of(kernels_->setup);
}

Embedding::Embedding(Embedding&&) noexcept = default;
Embedding::~Embedding() = default;

u64 Embedding::width() const { return kernels_->setup.width; }

bool Embedding::writes_halves() const {
  const EmbeddingSetup& setup = kernels_->setup;
  return setup.device->host() == nullptr && setup.device->info().takes_gpu_forms() &&
         setup.tables.type() == ElementType::fp32 && setup.tables.shards().size() == 1 &&
         !kernels_->shared;
}

void Embedding::lookup(const Tensor& output) {
  const EmbeddingSetup& setup = kernels_->setup;
  require_shape("embedding lookup", "the output", output, setup.batch->samples(), setup.width,
                writes_halves());
  if (output.size() == 0) return;
  profiled(*setup.device, lookup_event(setup), [&] { kernels_->lookup(output); });
}

void Embedding::project(const Tensor& weights, const Tensor& bias, bool accumulate, bool relu,
                        const Tensor& output) {
  constexpr std::string_view op = "embedding project";
  const EmbeddingSetup& setup = kernels_->setup;
  const u64 outputs = setup.options.projected_width;
  require_projection_weights(op, "the weight matrix", setup, weights);
  require_grouped(op, setup);
  if (bias) require_shape(op, "the bias", bias, 1, outputs);
  require_shape(op, "the output", output, setup.batch->samples(), outputs,
                writes_halves() && !accumulate);
  if (kernels_->shared) kernels_->shared->forward(weights, std::exchange(accumulate, true), output);
  const EmbeddingTraffic traffic = traffic_of(setup, TableChoice::unshared);
  // The projected rows are read back from the caches, so they are no part of the op's traffic.
  const u64 elements = stored_words(setup, traffic.distinct, traffic.slots) +
                       traffic.columns * outputs + output.size();
  profiled(*setup.device, op_event(op, (2 * traffic.distinct + traffic.ids) * outputs, elements),
           [&] { kernels_->project(weights, bias, accumulate, relu, output); });
}

void Embedding::project_backward(const Tensor& output_gradient, const Tensor& weights,
                                 const Tensor& weight_gradient, const ResultSink* sink) {
  constexpr std::string_view op = "embedding project backward";
  const EmbeddingSetup& setup = kernels_->setup;
  const u64 outputs = setup.options.projected_width;
  require_projection_weights(op, "the weight matrix", setup, weights);
  require_projection_weights(op, "the weight gradient", setup, weight_gradient);
  require_backward(op, setup);
  require_shape(op, "the output gradient", output_gradient, setup.batch->samples(), outputs);
  profiled(*setup.device, project_backward_event(setup),
           [&] { kernels_->project_backward(output_gradient, weights, weight_gradient, sink); });
  if (!kernels_->shared) return;
  kernels_->shared->backward(
      output_gradient, weights, weight_gradient,
      [&](const auto&... tensors) { matmul(*setup.device, tensors..., {.transpose_a = true}); });
}

bool Embedding::projection_is_cheaper() const {
  const EmbeddingSetup& setup = kernels_->setup;
  return setup.options.projected_width > 0 && setup.width > 0 && setup.batch->grouped() &&
         kernels_->projection_is_cheaper();
}

void Embedding::sum_gradients(const Tensor& output_gradient) {
  constexpr std::string_view op = "embedding sum gradients";
  const EmbeddingSetup& setup = kernels_->setup;
  require_row_gradients(op, setup);
  require_backward(op, setup);
  require_shape(op, "the output gradient", output_gradient, setup.batch->samples(), setup.width);
  if (setup.width == 0) return;
  profiled(*setup.device, sum_gradients_event(setup),
           [&] { kernels_->sum_gradients(output_gradient); });
}

Tensor Embedding::row_gradients(u32 table) const {
  const EmbeddingSetup& setup = kernels_->setup;
  require_trainable("embedding row gradients", setup);
  require_row_gradients("embedding row gradients", setup);
  const auto& shapes = setup.tables.shapes();
  require(table < shapes.size(), "embedding row gradients: there is no table {} among {}", table,
          shapes.size());
  return setup.row_gradients.view(setup.gradient_offsets[table],
                                  setup.batch->table(table).slot_capacity, shapes[table].width);
}

void Embedding::square_sums(const Tensor& partials) {
  constexpr std::string_view op = "embedding square sums";
  const EmbeddingSetup& setup = kernels_->setup;
  require_row_gradients(op, setup);
  require_backward(op, setup);
  require_size(op, "the result", partials, kNormPartials);
  const u64 elements = traffic_of(setup, setup.choice, true).distinct;
  profiled(*setup.device, op_event(op, 2 * elements, elements),
           [&] { kernels_->square_sums(partials); });
}

void Embedding::update(const UpdateRule& rule, const Tensor& control, const TableState& state,
                       const Tensor& output_gradient) {
  constexpr std::string_view op = "embedding update";
  const EmbeddingSetup& setup = kernels_->setup;
  const u32 states = state_count(rule.kind);
  const bool rowwise = rule.kind == OptimizerKind::rowwise_adagrad;
  require_backward(op, setup);
  require_control<UpdateControl>(op, control);
  if (states > 0) require_table_state("first", setup.tables, state.first, rowwise);
  if (states > 1) require_table_state("second", setup.tables, state.second, false);
  if (output_gradient) {
    require_shape(op, "the output gradient", output_gradient, setup.batch->samples(), setup.width);
  } else {
    require_row_gradients(op, setup);
  }
  require(setup.tables.type() != ElementType::int8, "{}: int8 tables are for predicting", op);
  if (setup.tables.type() == ElementType::fp16) {
    require_room(op, "the state's step", state.step, 1);
    require_size(op, "the state's overflows", state.overflows, setup.tables.shapes().size());
  }
  if (setup.width == 0) return;
  profiled(*setup.device, update_event(setup, rule.kind, bool{output_gradient}),
           [&] { kernels_->update(rule, control, state, output_gradient); });
}

}  // namespace weft
