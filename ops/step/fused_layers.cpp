// FusedQueue's ops on samples.
#include "weft/ops/checks.h"
#include "weft/ops/dense/portable_matmul.h"
#include "weft/ops/elementwise/elementwise.h"
#include "weft/ops/embedding/portable_embedding.h"
#include "weft/ops/launching.h"
#include "weft/ops/step/fused_queue.h"

namespace weft {
namespace {

/// One item works out a sample's softmax.
constexpr u64 kMostFusedClasses = 64;

/// The most columns of a narrow product or lookup, and the most depth of a shallow product.
constexpr u64 kNarrow = 4;

/// As many samples as still leave a group for each of a GPU's units, or two for each core. With
/// fewer than the least, reading the weights would outweigh multiplying them.
u32 tile_for(const Device& device, u64 samples) {
  const bool on_gpu = device.info().takes_gpu_forms();
  const u64 groups = std::max<u64>(device.info().compute_units, 1) * (on_gpu ? 1 : 2);
  const u64 least = on_gpu && device.options().precision != Precision::fp32 ? 16 : 4;
  return static_cast<u32>(std::clamp<u64>(std::bit_floor(samples / groups), least, kTile));
}

Tensor columns_of(const Tensor& tensor, u64 first, u64 count) {
  return tensor ? tensor.slice_columns(first, count) : Tensor();
}

}  // namespace

FusedQueue::FusedQueue(Device& device, const IdBatch& batch, u64 dense_elements)
    : OpQueue(device, dense_elements,
              splits_for(device.info(), batch.max_samples(), dense_elements)),
      batch_(batch),
      tile_(tile_for(device, batch.max_samples())),
      layers_(device, "fused layers"),
      gradients_(device, "fused gradients"),
      direct_(device, "fused gradients and update"),
      one_(make_tensor(device, 1, 1)) {
  fill(device, one_, 1);
}

// Every choice rests on the full batch size, so that a short batch takes the same forms.
bool FusedQueue::is_light(u64 depth, u64 columns) const {
  // Each group reads all the weights, which must come from the cache.
  constexpr u64 kMostWeights = u64{1} << 17;
  // Past this a tiled product saves more than its launch costs, unless memory bounds both.
  constexpr u64 kMostFlops = u64{1} << 27;
  const u64 weights = depth * columns;
  return weights <= kMostWeights &&
         (2 * batch_.max_samples() * weights <= kMostFlops || std::min(depth, columns) <= 16);
}

bool FusedQueue::gains_from_halves(u64 depth, u64 columns) const {
  return !is_light(depth, columns) && std::min(depth, columns) > kNarrow &&
         2 * batch_.max_samples() * depth * columns >= kLeastLibraryFlops;
}

bool FusedQueue::suits_library(u64 least_flops, const Tensor& a, const Tensor& b, const Tensor& c,
                               u64 weights) const {
  const auto suits = [](const Tensor& matrix) {
    return matrix.columns() > 1 && matrix.stride() % 4 == 0 && matrix.offset() % 4 == 0;
  };
  return 2 * batch_.max_samples() * weights >= least_flops && suits(a) && suits(b) && suits(c);
}

bool FusedQueue::has_room_on_samples(const FusedOperands& operands) const {
  return layers_.has_room(operands) && !(on_gpu() && layers_.size() == OpList::kMostOps);
}

void FusedQueue::go_on_from_last_product(FusedOp& op, const FusedOperands& operands) {
  auto [last, last_operands] = last_on_samples_;
  if (op.kind != FusedKind::sliced_product || last.kind != op.kind || last.flags != 0 ||
      (op.flags & finish_steps(true)) == 0 || last_operands[2] != operands[2]) {
    return;
  }
  last.flags = kFusedLeavesSlices;
  layers_.pop();
  layers_.add(last, last_operands);
  op.flags ^= finish_steps(true) | kFusedGoesOn;
}

void FusedQueue::add_on_samples(FusedOp op, const FusedOperands& operands, u64 flops) {
  if (!has_room_on_samples(operands)) flush();
  go_on_from_last_product(op, operands);
  const Tensor& result = operands[2];
  samples_ = result.rows();
  op.columns = static_cast<u32>(result.columns());
  layers_.add(op, operands);
  last_on_samples_ = {op, operands};
  last_lookup_ = nullptr;
  layers_.add_cost(op_event({}, flops, result.size()));
}

void FusedQueue::flush() {
  if (layers_.empty()) return;
  if (layers_.size() == 1 && last_lookup_ != nullptr && on_gpu()) {
    // Alone, it is quicker in its own kernel.
    layers_.clear();
    return OpQueue::lookup(*last_lookup_, std::exchange(last_on_samples_, {}).second[2]);
  }
  layers_.launch_on_samples(on_gpu() ? "fused_layers_tiled" : "fused_layers_packed",
                            on_gpu() ? kGroupSize : 1, static_cast<u32>(samples_), tile_);
  last_on_samples_ = {};
}

FusedKind FusedQueue::product_kind(u64 depth, u64 columns) const {
  if (!on_gpu()) return FusedKind::tiled_product;
  if (columns <= kNarrow) return FusedKind::narrow_product;
  if (depth <= kNarrow) return FusedKind::shallow_product;
  // A matrix unit gains more than the empty rows of a tile lose.
  const bool fills_tile = tile_ >= kWaveTile && columns > kWaveTile / 2;
  return fills_tile || device_.options().precision != Precision::fp32 ? FusedKind::tiled_product
                                                                      : FusedKind::sliced_product;
}

void FusedQueue::matmul(const Tensor& a, const Tensor& weights, const Tensor& c,
                        const MatmulOptions& options) {
  const u64 depth = a.columns();
  if (is_halves(a)) {
    flush();
    return OpQueue::matmul(a, weights, c, options);
  }
  if (!is_light(depth, c.columns())) {
    flush();
    // A library has no epilogue for a mask, and a pass of its own costs what the library gains.
    const bool reduced = device_.options().precision != Precision::fp32;
    if ((reduced || !options.mask) &&
        suits_library(kLeastLibraryFlops, a, weights, c, weights.size())) {
      return OpQueue::matmul(a, weights, c, options);
    }
    const ProfileEvent cost = op_event("matmul", 2 * c.size() * depth,
                                       a.size() + weights.size() + c.size() + options.mask.size());
    if (!on_gpu() || held_.empty() || !options.transpose_b || options.bias)
      return profiled(device_, cost, [&] { portable_matmul(device_, a, weights, c, options); });
    gradients_.add_cost(cost);
    return multiply_with_gradients(a, weights, c, options);
  }

  const u32 flags =
      finish_steps(options.accumulate, bool{options.bias}, options.relu, bool{options.mask}) |
      (options.transpose_b ? kFusedTransposeB : 0);
  const FusedKind kind = product_kind(depth, c.columns());
  Tiling tiling{tile_ > kWaveTile ? 1U : 0U, 0, device_.options().precision};
  while (tiling.row_bits + tiling.column_bits < 2 && tiling.columns() < c.columns())
    ++tiling.column_bits;
  u64 most_columns = on_gpu() ? c.columns() : kTile;
  if (kind == FusedKind::sliced_product) most_columns = 4 * kGroupSize / fours_in(tile_);
  for (u64 first = 0; first < c.columns(); first += most_columns) {
    const u64 count = std::min(most_columns, c.columns() - first);
    const Tensor part = options.transpose_b ? weights.slice_rows(first, count)
                                            : weights.slice_columns(first, count);
    add_on_samples({.kind = kind,
                    .flags = flags,
                    .depth = static_cast<u32>(depth),
                    .count = static_cast<u32>(std::bit_width(fours_in(count) - 1)),
                    .tiling = tiling.word()},
                   {a, part, c.slice_columns(first, count), columns_of(options.bias, first, count),
                    columns_of(options.mask, first, count)},
                   2 * c.rows() * count * depth);
  }
  layers_.add_cost(op_event({}, 0, weights.size()));
}

void FusedQueue::lookup(Embedding& embedding, const Tensor& output) {
  // A larger lookup is bound by memory, and its own kernel keeps more loads in flight.
  constexpr u64 kMostFusedElements = u64{1} << 20;
  const auto& portable = static_cast<const PortableEmbedding&>(embedding.kernels());
  const Tables& tables = portable.setup.tables;
  u64 elements = 0;
  for (u32 table = 0; table < tables.shapes().size(); ++table)
    elements += batch_.table(table).use_capacity * tables.shapes()[table].width;
  if (is_halves(output) || tables.shards().size() != 1 || elements > kMostFusedElements) {
    flush();
    return OpQueue::lookup(embedding, output);
  }
  const LookupPlan& plan = portable.lookups().front();
  const bool is_narrow = on_gpu() && plan.fields_added() > 1 && output.columns() <= kNarrow &&
                         tables.type() == ElementType::fp32;
  add_on_samples({.kind = is_narrow ? FusedKind::narrow_lookup : FusedKind::lookup,
                  .flags = static_cast<u32>(tables.type()),
                  .rows = static_cast<u32>(plan.fields().rows()),
                  .depth = static_cast<u32>(plan.owners().rows()),
                  .count = plan.fields_added()},
                 {tables.shards().front(), plan.fields(), output, batch_.tensor(), plan.owners()},
                 0);
  last_lookup_ = &embedding;
  ProfileEvent cost = lookup_event(portable.setup);
  cost.bytes -= static_cast<double>(output.size() * Tensor::kElementBytes);
  layers_.add_cost(cost);
}

void FusedQueue::scale_add(float a, const Tensor& x, float b, const Tensor& y) {
  const bool is_column = on_gpu() && y.columns() == 1;
  add_on_samples({.kind = is_column ? FusedKind::scale_add_column : FusedKind::scale_add,
                  .alpha = a,
                  .beta = b},
                 {x, {}, y}, y.size() * (b != 0 ? 3 : 1));
}

void FusedQueue::multiply_add(const Tensor& a, const Tensor& b, const Tensor& addend,
                              const Tensor& y) {
  add_on_samples({.kind = FusedKind::multiply_add, .flags = addend ? kFusedHasD : 0},
                 {a, b, y, addend}, y.size() + addend.size());
}

void FusedQueue::relu_backward(const Tensor& output, const Tensor& gradient) {
  add_on_samples({.kind = FusedKind::relu_backward}, {output, {}, gradient}, 0);
}

void FusedQueue::dropout(const Tensor& x, float rate, u32 seed, const Tensor& control) {
  // It ends the op that made x where it can, and otherwise a copy in place.
  auto [op, operands] = last_on_samples_;
  const bool is_product =
      op.kind == FusedKind::sliced_product || op.kind == FusedKind::shallow_product;
  if (is_product && (op.flags & kFusedDrops) == 0 && operands[2] == x &&
      layers_.has_room({control})) {
    layers_.pop();
  } else {
    op = {.kind = FusedKind::scale_add, .alpha = 1};
    operands = {x, {}, x};
  }
  op.flags |= kFusedDrops;
  op.threshold = dropout_threshold(rate);
  op.seed = seed;
  op.kept_scale = 1 / (1 - rate);
  operands[6] = control;
  add_on_samples(op, operands, x.size());
}

void FusedQueue::piecewise_linear(const Tensor& x, const Tensor& y) {
  add_on_samples(
      {.kind = FusedKind::piecewise, .count = static_cast<u32>(y.columns() / x.columns())},
      {x, {}, y}, 2 * (x.size() + y.size()));
}

u64 FusedQueue::loss_sums(u64 samples, u64 outputs) const {
  return outputs > kMostFusedClasses ? OpQueue::loss_sums(samples, outputs)
                                     : ceil_div(samples, tile_);
}

void FusedQueue::loss(LossKind kind, const Tensor& outputs, const Tensor& targets,
                      const Tensor& weights, const Tensor& control, const Tensor& gradient,
                      const Tensor& history) {
  // The general op also refuses outputs that do not fit the loss.
  if (outputs.columns() > (kind == LossKind::softmax ? kMostFusedClasses : 1)) {
    flush();
    return OpQueue::loss(kind, outputs, targets, weights, control, gradient, history);
  }
  add_on_samples({.kind = FusedKind::loss,
                  .flags = weights ? kFusedHasD : 0,
                  .rows = static_cast<u32>(history.rows()),
                  .count = static_cast<u32>(kind)},
                 {outputs, control, gradient, weights, history, targets}, 6 * outputs.size());
}

void FusedQueue::loss_of_heads(const LossHeads& heads, const Tensor& outputs, const Tensor& targets,
                               const Tensor& weights, const Tensor& control, const Tensor& gradient,
                               const Tensor& history) {
  if (outputs.columns() > kMostFusedClasses) {
    flush();
    return OpQueue::loss_of_heads(heads, outputs, targets, weights, control, gradient, history);
  }
  check_heads(heads, outputs, targets);
  add_on_samples({.kind = FusedKind::loss,
                  .flags = weights ? kFusedHasD : 0,
                  .rows = static_cast<u32>(history.rows()),
                  .depth = heads.count()},
                 {outputs, control, gradient, weights, history, targets, words_of(heads)},
                 6 * outputs.size());
}

}  // namespace weft
