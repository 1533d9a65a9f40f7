// FusedQueue's ops on samples.
#include "weft/ops/dense/portable_matmul.h"
#include "weft/ops/elementwise/elementwise.h"
#include "weft/ops/embedding/portable_embedding.h"
#include "weft/ops/launching.h"
#include "weft/ops/step/fused_queue.h"

namespace weft {
namespace {

/// One item works out a sample's softmax.
constexpr u64 kMostFusedClasses = 64;

/// As many samples as still leave a group for each of a GPU's units, or two for each core.
u32 tile_for(const DeviceInfo& info, u64 samples) {
  const u64 groups = std::max<u64>(info.compute_units, 1) * (info.takes_gpu_forms() ? 1 : 2);
  return static_cast<u32>(
      std::clamp<u64>(std::bit_floor(samples / groups), info.takes_gpu_forms() ? 1 : 4, kTile));
}

Tensor columns_of(const Tensor& tensor, u64 first, u64 count) {
  return tensor ? tensor.slice_columns(first, count) : Tensor();
}

}  // namespace

FusedQueue::FusedQueue(Device& device, const IdBatch& batch, u64 dense_elements)
    : OpQueue(device, dense_elements,
              splits_for(device.info(), batch.max_samples(), dense_elements)),
      batch_(batch),
      tile_(tile_for(device.info(), batch.max_samples())),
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

bool FusedQueue::suits_library(u64 least_flops, const Tensor& a, const Tensor& b, const Tensor& c,
                               u64 weights) const {
  const auto suits = [](const Tensor& matrix) {
    return matrix.columns() > 1 && matrix.stride() % 4 == 0 && matrix.offset() % 4 == 0;
  };
  return 2 * batch_.max_samples() * weights >= least_flops && suits(a) && suits(b) && suits(c);
}

void FusedQueue::add_on_samples(FusedOp op, const FusedOperands& operands, u64 flops) {
  if (!layers_.has_room(operands)) flush();
  const Tensor& result = operands[2];
  samples_ = result.rows();
  op.columns = static_cast<u32>(result.columns());
  layers_.add(op, operands);
  layers_.add_cost(op_event({}, flops, result.size()));
}

void FusedQueue::flush() {
  if (layers_.empty()) return;
  layers_.launch_on_samples(on_gpu() ? "fused_layers_sliced" : "fused_layers_packed",
                            on_gpu() ? kGroupSize : 1, static_cast<u32>(samples_), tile_);
}

void FusedQueue::matmul(const Tensor& a, const Tensor& weights, const Tensor& c,
                        const MatmulOptions& options) {
  const u64 depth = a.columns();
  if (!is_light(depth, c.columns())) {
    flush();
    // A library has no epilogue for a mask, and a pass of its own costs what the library gains.
    constexpr u64 kLeastLibraryFlops = 300'000'000;
    const bool reduced = device_.options().precision != Precision::fp32;
    if ((reduced || !options.mask) &&
        suits_library(reduced ? 0 : kLeastLibraryFlops, a, weights, c, weights.size())) {
      return OpQueue::matmul(a, weights, c, options);
    }
    return profiled(device_,
                    op_event("matmul", 2 * c.size() * depth,
                             a.size() + weights.size() + c.size() + options.mask.size()),
                    [&] { portable_matmul(device_, a, weights, c, options); });
  }

  const u32 flags =
      finish_steps(options.accumulate, bool{options.bias}, options.relu, bool{options.mask}) |
      (options.transpose_b ? kFusedTransposeB : 0);
  const u64 most_columns = on_gpu() ? 4 * kGroupSize / fours_in(tile_) : kTile;
  for (u64 first = 0; first < c.columns(); first += most_columns) {
    const u64 count = std::min(most_columns, c.columns() - first);
    const Tensor part = options.transpose_b ? weights.slice_rows(first, count)
                                            : weights.slice_columns(first, count);
    add_on_samples({.kind = FusedKind::product,
                    .flags = flags,
                    .depth = static_cast<u32>(depth),
                    .count = power_of_two_for(fours_in(count), kGroupSize)},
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
  if (tables.shards().size() != 1 || elements > kMostFusedElements) {
    flush();
    return OpQueue::lookup(embedding, output);
  }
  const LookupPlan& plan = portable.lookups().front();
  add_on_samples({.kind = FusedKind::lookup,
                  .flags = static_cast<u32>(tables.type()),
                  .rows = static_cast<u32>(plan.fields().rows()),
                  .depth = static_cast<u32>(plan.owners().rows()),
                  .count = plan.fields_added()},
                 {tables.shards().front(), plan.fields(), output, batch_.tensor(), plan.owners()},
                 0);
  ProfileEvent cost = lookup_event(portable.setup);
  cost.bytes -= static_cast<double>(output.size() * Tensor::kElementBytes);
  layers_.add_cost(cost);
}

void FusedQueue::scale_add(float a, const Tensor& x, float b, const Tensor& y) {
  add_on_samples({.kind = FusedKind::scale_add, .alpha = a, .beta = b}, {x, {}, y},
                 y.size() * (b != 0 ? 3 : 1));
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
  add_on_samples({.kind = FusedKind::dropout,
                  .rows = kDropoutColumnGap,
                  .depth = dropout_threshold(rate),
                  .count = seed,
                  .alpha = 1 / (1 - rate)},
                 {x, control, x}, x.size());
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
