// FusedQueue's ops on weights.
#include "weft/ops/checks.h"
#include "weft/ops/embedding/portable_embedding.h"
#include "weft/ops/embedding/shared_fields.h"
#include "weft/ops/launching.h"
#include "weft/ops/optimizer/update_cost.h"
#include "weft/ops/step/fused_queue.h"

namespace weft {
namespace {

constexpr u64 kSummedColumns = 32;
constexpr u64 kDirectTile = 8;

ProfileEvent dense_update_cost(const DenseUpdate& dense) {
  const u64 size = dense.weights.size();
  return op_event("fused update", size * update_flops(dense.rule.kind),
                  size * (3 + 2 * state_count(dense.rule.kind)));
}

const PortableEmbedding& portable_form(const Embedding& embedding) {
  return static_cast<const PortableEmbedding&>(embedding.kernels());
}

}  // namespace

// Enough groups to fill the device, and more where a split would be long. Each split costs the
// update one more read of the gradient.
u64 FusedQueue::splits_for(const DeviceInfo& info, u64 samples, u64 dense_elements) {
  constexpr u64 kMostSplits = 128;
  const u64 tiles = ceil_div(dense_elements, kTile * kTile) + 2;
  const u64 units = std::max<u64>(info.compute_units, 1);
  // A GPU's smallest tiles are four times as many, and a round of one takes 64 samples.
  const bool on_gpu = info.takes_gpu_forms();
  const u64 fewest =
      on_gpu ? std::bit_ceil(ceil_div(units, 4 * tiles)) : ceil_div(2 * units, tiles);
  const u64 splits = std::clamp(samples / (on_gpu ? 512 : 256), fewest, ceil_div(8 * units, tiles));
  return std::min({splits, ceil_div(samples, on_gpu ? 64 : 16), kMostSplits});
}

Tiling FusedQueue::gradient_tiling(u64 rows, u64 columns, u64 splits) const {
  static_assert(kTile == 2 * kWaveTile, "a processor's tile is a GPU's largest");
  if (!on_gpu()) return {1, 1};
  return Tiling::of(device_, rows, columns, splits);
}

void FusedQueue::add_tile_tasks(Tiling tiling, u64 rows, u64 columns, u64 split) {
  for (u64 row = 0; row < rows; row += tiling.rows()) {
    for (u64 column = 0; column < columns; column += tiling.columns())
      gradients_.add_task(row, column, split);
  }
}

void FusedQueue::add_gradient_op(const FusedOp& op, const FusedOperands& operands) {
  if (!gradients_.has_room(operands)) launch_gradients();
  gradients_.add(op, operands);
}

void FusedQueue::launch_gradients() {
  flush();
  if (gradients_.empty()) return;
  gradients_.launch_on_tasks(on_gpu() ? "fused_gradients_tiled" : "fused_gradients_packed",
                             on_gpu() ? kGroupSize : 1);
}

void FusedQueue::add_split_product(const Tensor& x, const Tensor& y_gradient, const Tensor& result,
                                   const Tensor& slot_count) {
  const u64 splits = dense_gradients_.rows();
  const Tiling tiling = gradient_tiling(result.rows(), result.columns(), splits);
  add_gradient_op({.size = dense_gradients_.stride(),
                   .kind = FusedKind::weight_gradient,
                   .flags = slot_count ? kFusedHasD : 0,
                   .rows = static_cast<u32>(result.rows()),
                   .columns = static_cast<u32>(result.columns()),
                   .depth = static_cast<u32>(x.rows()),
                   .count = static_cast<u32>(splits),
                   .tiling = tiling.word()},
                  {x, y_gradient, result, slot_count});
  for (u64 split = 0; split < splits; ++split)
    add_tile_tasks(tiling, result.rows(), result.columns(), split);
}

void FusedQueue::multiply_with_gradients(const Tensor& a, const Tensor& weights, const Tensor& c,
                                         const MatmulOptions& options) {
  const Tiling tiling = gradient_tiling(c.rows(), c.columns(), 1);
  add_gradient_op(
      {.kind = FusedKind::row_gradients,
       .flags = finish_steps(options.accumulate, false, options.relu, bool{options.mask}),
       .rows = static_cast<u32>(c.rows()),
       .columns = static_cast<u32>(c.columns()),
       .depth = static_cast<u32>(a.columns()),
       .tiling = tiling.word()},
      {a, weights, c, {}, options.mask});
  add_tile_tasks(tiling, c.rows(), c.columns(), 0);
  add_held_gradients();
  launch_gradients();
}

void FusedQueue::weight_gradient(const Tensor& x, const Tensor& y_gradient, const Tensor& result) {
  // In FP32 only a product that runs for long gains more from a library than a launch costs.
  const u64 least_flops =
      device_.options().precision == Precision::fp32 ? 8'000'000'000 : kLeastLibraryFlops;
  if (is_halves(x) || suits_library(least_flops, x, y_gradient, result, result.size())) {
    flush();
    return OpQueue::weight_gradient(x, y_gradient, result);
  }
  held_.push_back({x, y_gradient, result});
}

void FusedQueue::bias_gradient(const Tensor& y_gradient, const Tensor& result,
                               const Tensor& /*scratch*/) {
  held_.push_back({{}, y_gradient, result});
}

ProfileEvent FusedQueue::HeldGradient::cost() const {
  if (!x) return op_event({}, y_gradient.size(), result.size());
  return op_event({}, 2 * x.rows() * result.size(), x.size() + y_gradient.size() + result.size());
}

void FusedQueue::add_held_gradients() {
  for (const HeldGradient& held : held_) {
    if (!held.x) {
      add_split_sums(held.y_gradient, {}, held.result);
    } else if (on_gpu() && held.result.columns() == 1) {
      add_split_sums(held.x, held.y_gradient, held.result);
    } else {
      add_split_product(held.x, held.y_gradient, held.result, {});
    }
    gradients_.add_cost(held.cost());
  }
  held_.clear();
}

bool FusedQueue::update_directly(const DenseUpdate& dense) {
  // Each group reads two thin slices of all samples, which soon costs more than a launch.
  constexpr u64 kMostProducts = u64{1} << 24;
  constexpr u64 kParameterAlignment = 16;
  u64 covered = 0;
  for (const HeldGradient& held : held_)
    covered += round_up(held.result.size(), kParameterAlignment);
  if (!on_gpu() || !gradients_.empty() || covered != dense.weights.size() ||
      covered * batch_.max_samples() > kMostProducts) {
    return false;
  }
  flush();
  for (const HeldGradient& held : held_) {
    // A bias multiplies a one, which a stride of zero repeats for every sample.
    const FusedOperands operands{held.x ? held.x : one_, held.y_gradient, held.result};
    if (!direct_.has_room(operands))
      direct_.launch_on_tasks("fused_gradients_and_update", kGroupSize, dense);
    direct_.add({.size = held.result.offset(),
                 .kind = FusedKind::weight_gradient,
                 .flags = held.x ? 0 : kFusedOnes,
                 .rows = static_cast<u32>(held.result.rows()),
                 .columns = static_cast<u32>(held.result.columns()),
                 .depth = static_cast<u32>(held.y_gradient.rows())},
                operands);
    for (u64 row = 0; row < held.result.rows(); row += kDirectTile) {
      for (u64 column = 0; column < held.result.columns(); column += kDirectTile)
        direct_.add_task(row, column, 0);
    }
    direct_.add_cost(held.cost());
  }
  held_.clear();
  direct_.add_cost(dense_update_cost(dense));
  direct_.launch_on_tasks("fused_gradients_and_update", kGroupSize, dense);
  return true;
}

void FusedQueue::add_split_sums(const Tensor& x, const Tensor& factors, const Tensor& result) {
  const u64 splits = dense_gradients_.rows();
  add_gradient_op({.size = dense_gradients_.stride(),
                   .kind = FusedKind::column_sums,
                   .flags = factors ? 0 : kFusedOnes,
                   .columns = static_cast<u32>(x.columns()),
                   .depth = static_cast<u32>(x.rows()),
                   .count = static_cast<u32>(splits)},
                  {x, factors ? factors : one_, result});
  for (u64 split = 0; split < splits; ++split) {
    for (u64 column = 0; column < (on_gpu() ? x.columns() : 1); column += kSummedColumns)
      gradients_.add_task(0, column, split);
  }
}

void FusedQueue::project_backward(Embedding& embedding, const Tensor& y_gradient,
                                  const Tensor& weights, const Tensor& result) {
  flush();
  const EmbeddingSetup& setup = portable_form(embedding).setup;
  const PortableProjection& projection = portable_form(embedding).projection();
  const u64 outputs = weights.columns();
  u64 additions = 0;
  for (u32 table = 0; table < projection.tables().size(); ++table) {
    if (projection.tables()[table].width > 0)
      additions += batch_.id_count(batch_.table(table).fields.front()) * outputs;
  }
  const ProfileEvent sums = op_event("embedding sum gradients", additions, additions);
  profiled(device_, sums, [&] { projection.sum_by_slot(y_gradient); });

  for (u32 table = 0; table < projection.tables().size(); ++table) {
    const ProjectionJob& job = projection.tables()[table];
    if (job.width == 0) continue;
    const u64 slots = batch_.table(table).slot_capacity;
    const Tensor slot_count = batch_.tensor().view(job.slot_count, 1, 1);
    const Tensor products = projection.products().view(job.products, slots, outputs);
    add_split_product(projection.rows().view(job.rows, slots, job.width), products,
                      result.view(job.weights, job.width, outputs), slot_count);
    const Tiling tiling = gradient_tiling(slots, job.width, 1);
    add_gradient_op({.kind = FusedKind::row_gradients,
                     .flags = kFusedHasD,
                     .columns = job.width,
                     .depth = static_cast<u32>(outputs),
                     .tiling = tiling.word()},
                    {products, weights.view(job.weights, job.width, outputs),
                     embedding.row_gradients(table), slot_count});
    add_tile_tasks(tiling, slots, job.width, 0);
  }
  const ProfileEvent whole = project_backward_event(setup);
  gradients_.add_cost({.flops = whole.flops - sums.flops, .bytes = whole.bytes - sums.bytes});
  if (const SharedFields* shared = embedding.kernels().shared.get()) {
    shared->backward(y_gradient, weights, result,
                     [this](const auto&... tensors) { weight_gradient(tensors...); });
  }
}

void FusedQueue::average(const Tensor& weights, const Tensor& average, const Tensor& share,
                         const Tensor& step) {
  if (weights.size() == 0) return;
  // Most steps have a share of zero, and their groups should be few.
  const u64 parts = std::min<u64>(ceil_div(weights.size(), 16 * kGroupSize),
                                  2 * std::max(device_.info().compute_units, 1U));
  add_gradient_op({.size = weights.size(),
                   .kind = FusedKind::average,
                   .flags = static_cast<u32>(weights.type()),
                   .count = static_cast<u32>(parts)},
                  {weights, share, average, step});
  for (u64 part = 0; part < parts; ++part) gradients_.add_task(0, 0, part);
}

void FusedQueue::add_table_sums(const Embedding& embedding, const Tensor& output_gradient) {
  const EmbeddingSetup& setup = portable_form(embedding).setup;
  const SumPlan& sums = portable_form(embedding).sums();
  if (on_gpu() && sums.first_level_tasks().empty()) return;
  add_gradient_op({.kind = FusedKind::table_sums, .depth = batch_.sample_bits()},
                  {output_gradient, sums.jobs(), on_gpu() ? sums.pieces() : setup.row_gradients,
                   batch_.tensor(), sums.fields()});
  for (const RowTask& task : sums.first_level_tasks())
    gradients_.add_task(task.first, task.stride, task.job);
  for (u32 table = 0; !on_gpu() && table < sums.tables().size(); ++table) {
    constexpr u64 kSlotsInTask = 128;
    const u64 parts = ceil_div(expected_slots(setup, table), kSlotsInTask);
    for (u64 part = 0; part < parts; ++part) gradients_.add_task(part, parts, table);
  }
}

void FusedQueue::finish_gradients_in(u64 first, u64 count) {
  add_held_gradients();
  launch_gradients();
  if (dense_gradients_.rows() == 1 || count == 0) return;
  // So few rows are summed by one launch, in place and with no scratch.
  column_sums(device_, dense_gradients_.slice_columns(first, count),
              dense_gradient().view(first, 1, count), dense_gradients_);
  splits_are_summed_ = true;
}

void FusedQueue::update(const DenseUpdate& dense, const UpdateRule& table_rule,
                        const Tensor& table_control, std::span<const TableUpdate> tables) {
  if (tables.empty() && update_directly(dense)) return;
  add_held_gradients();
  const auto needs_sums = [](const TableUpdate& set) {
    return set.output_gradient && portable_form(*set.embedding).learns();
  };
  for (const TableUpdate& set : tables) {
    if (needs_sums(set)) add_table_sums(*set.embedding, set.output_gradient);
  }
  launch_gradients();

  DenseUpdate split = dense;
  split.gradient = std::exchange(splits_are_summed_, false) ? dense_gradient() : dense_gradients_;
  ProfileEvent event = dense_update_cost(dense);
  for (const TableUpdate& set : tables) {
    const PortableEmbedding& embedding = portable_form(*set.embedding);
    const Tensor unsummed = on_gpu() ? set.output_gradient : Tensor();
    embedding.list_updates(table_rule, table_control, *set.state, unsummed, shards_);
    const ProfileEvent cost = update_event(embedding.setup, table_rule.kind, bool{unsummed});
    event.flops += cost.flops;
    event.bytes += cost.bytes;
  }
  profiled(device_, event, [&] {
    for (const TableUpdate& set : tables) {
      if (needs_sums(set)) portable_form(*set.embedding).sums().sum_pieces(set.output_gradient, 2);
    }
    if (next_ != nullptr && dense.weights.size() == 0 && device_.profiler() == nullptr) {
      next_->shards_.insert(next_->shards_.end(), shards_.begin(), shards_.end());
    } else {
      launch_updates(device_, split, table_rule, shards_);
    }
  });
  shards_.clear();
}

}  // namespace weft
