#include "weft/ops/sequence/sequence.h"

#include "op_kernels.h"
#include "weft/ops/checks.h"
#include "weft/ops/dense/dense.h"
#include "weft/ops/launching.h"
#include "weft/ops/sequence/sequence_cpu.h"
#include "weft/ops/tiling.h"

namespace weft {
namespace {

void check_positions(std::string_view op, Device& device, const Tensor& positions,
                     const Tensor& y) {
  require_present(op, "y", y);
  require(y.size() > 0 && y.rows() < kMaxDimension && 4 * y.columns() <= kMaxDimension,
          "{}: cannot take {}x{}", op, y.rows(), y.columns());
  require_shape(op, "the positions", positions, y.rows(), 1);
  if (device.host() == nullptr) return;
  const float* const first = positions.host_data();
  u64 next = 0;
  for (u64 row = 0; row < y.rows(); ++row, ++next) {
    const float position = first[row * positions.stride()];
    if (position == 0) next = 0;
    if (position != static_cast<float>(next) || next > u64{1} << 24) {
      fail(ErrorCode::invalid_argument,
           "{}: row {} of the batch has the position {}; a batch must hold whole sequences, whose "
           "rows are neighbours and count 0, 1, 2 and so on",
           op, row, position);
    }
  }
}

struct AttentionShape {
  AttentionShape(std::string_view op, Device& device, const AttentionTensors& tensors)
      : rows(static_cast<u32>(tensors.y.rows())),
        heads(static_cast<u32>(tensors.distance_bias.rows())),
        window(static_cast<u32>(tensors.distance_bias.columns())) {
    const Tensor& bias = tensors.distance_bias;
    check_positions(op, device, tensors.positions, tensors.y);
    require_contiguous(op, "the distance bias", bias);
    require(bias.size() > 0 && bias.size() < kMaxDimension && tensors.y.columns() % heads == 0,
            "{}: a distance bias of {}x{} does not suit a width of {}", op, bias.rows(),
            bias.columns(), tensors.y.columns());
    head_width = static_cast<u32>(tensors.y.columns() / heads);
    require_shape(op, "qkv", tensors.qkv, rows, 3 * tensors.y.columns());
    require_dense(op, "what is kept", tensors.kept, rows, heads);
  }

  /// The host does not see the positions, so this counts sequences as long as the window.
  u64 product_flops() const {
    return u64{rows} * heads * head_width * (std::min(window, rows) + 1);
  }
  u64 groups() const { return Tiling().groups(rows, head_width) * heads; }

  u32 rows;
  u32 heads;
  u32 window;
  u32 head_width = 0;
};

/// Staging bounds these products, so 16 bits would gain nothing on TF32.
u32 takes_tf32(const Device& device) {
  return device.options().precision == Precision::fp32 ? 0 : 1;
}

void check_lstm(std::string_view op, Device& device, const LstmTensors& tensors) {
  const u64 rows = tensors.y.rows();
  const u64 units = tensors.y.columns();
  check_positions(op, device, tensors.positions, tensors.y);
  require_shape(op, "the gates", tensors.gates, rows, 4 * units);
  require_dense(op, "the weights", tensors.weights, units, 4 * units);
  require_dense(op, "the previous outputs", tensors.previous, rows, units);
  require_dense(op, "the cells", tensors.cells, rows, units);
}

ProfileEvent lstm_event(std::string_view name, const LstmTensors& tensors) {
  return op_event(name, 2 * tensors.y.rows() * tensors.weights.size(),
                  11 * tensors.y.size() + tensors.weights.size());
}

/// `outer` is y, or its gradient.
void launch_lstm(Device& device, std::string_view kernel, const LstmTensors& tensors,
                 const Tensor& outer, const auto&... rest) {
  constexpr u64 kTracks = 4;  // LSTM_TRACKS in the kernel.
  // A track shorter than a sequence is mostly empty, and its group reads the weights for the rest.
  constexpr u64 kLeastRowsInTrack = 32;
  const u64 groups = 2 * std::max<u64>(device.info().compute_units, 1);
  const u64 span = std::max(ceil_div(outer.rows(), kTracks * groups), kLeastRowsInTrack);
  const u32 pass_fours = std::max(power_of_two_for(fours_in(outer.columns()), 64), 8U);
  launch(device, op_kernels(), kernel, {ceil_div(outer.rows(), kTracks * span), kGroupSize},
         {static_cast<u32>(outer.rows()), static_cast<u32>(outer.columns()), static_cast<u32>(span),
          pass_fours, tensors.positions, tensors.positions.stride(), tensors.weights, tensors.gates,
          tensors.gates.stride(), outer, outer.stride(), rest...});
}

}  // namespace

void attend(Device& device, const AttentionTensors& tensors) {
  const AttentionShape shape("attention", device, tensors);
  profiled(device, op_event("attention", 2 * shape.product_flops(), 4 * tensors.y.size()), [&] {
    if (device.host()) return cpu::attend(device.threads(), tensors);
    constexpr u32 kItems = 64;  // ATTEND_ITEMS in the kernel.
    launch(device, op_kernels(), "attend_forward", {shape.groups(), kItems},
           {shape.rows, shape.heads, shape.head_width, shape.window, takes_tf32(device),
            tensors.positions, tensors.positions.stride(), tensors.distance_bias, tensors.qkv,
            tensors.qkv.stride(), tensors.y, tensors.y.stride(), tensors.kept});
  });
}

u64 attention_scratch(u64 rows, u64 heads, u64 window) {
  const u64 tiles = ceil_div(rows, kWaveTile);
  const u64 biases = checked_product(heads, window);
  return checked_product(tiles, biases) + column_sums_scratch(tiles, biases);
}

void attend_backward(Device& device, const AttentionTensors& tensors, const Tensor& y_gradient,
                     const Tensor& qkv_gradient, const Tensor& bias_gradient,
                     const Tensor& scratch) {
  constexpr std::string_view op = "attention backward";
  const AttentionShape shape(op, device, tensors);
  require_shape(op, "y's gradient", y_gradient, shape.rows, tensors.y.columns());
  require_shape(op, "qkv's gradient", qkv_gradient, shape.rows, tensors.qkv.columns());
  require_dense(op, "the bias's gradient", bias_gradient, shape.heads, shape.window);
  require_room(op, "the scratch", scratch,
               attention_scratch(shape.rows, shape.heads, shape.window));
  const u64 runs = ceil_div(shape.rows, device.host() ? cpu::kAttendedInTask : kWaveTile);
  const Tensor sums = scratch.view(0, runs, bias_gradient.size());
  profiled(device, op_event(op, 5 * shape.product_flops(), 7 * tensors.y.size()), [&] {
    if (device.host())
      return cpu::attend(device.threads(), tensors, y_gradient, qkv_gradient, sums);
    constexpr u32 kItems = 128;  // ATTEND_BACK_ITEMS in the kernel.
    launch(device, op_kernels(), "attend_backward", {2 * shape.groups(), kItems},
           {shape.rows, shape.heads, shape.head_width, shape.window, takes_tf32(device),
            tensors.positions, tensors.positions.stride(), tensors.distance_bias, tensors.qkv,
            tensors.qkv.stride(), tensors.y, tensors.y.stride(), tensors.kept, y_gradient,
            y_gradient.stride(), qkv_gradient, qkv_gradient.stride(), sums});
  });
  column_sums(device, sums, bias_gradient.view(0, 1, sums.columns()),
              scratch.view(sums.size(), 1, column_sums_scratch(runs, sums.columns())));
}

void recur(Device& device, const LstmTensors& tensors) {
  check_lstm("lstm", device, tensors);
  profiled(device, lstm_event("lstm", tensors), [&] {
    if (device.host()) return cpu::recur(device.threads(), tensors);
    launch_lstm(device, "recur_forward", tensors, tensors.y, tensors.previous, tensors.cells);
  });
}

void recur_backward(Device& device, const LstmTensors& tensors, const Tensor& y_gradient) {
  constexpr std::string_view op = "lstm backward";
  check_lstm(op, device, tensors);
  require_shape(op, "y's gradient", y_gradient, tensors.y.rows(), tensors.y.columns());
  profiled(device, lstm_event(op, tensors), [&] {
    if (device.host()) return cpu::recur(device.threads(), tensors, y_gradient);
    launch_lstm(device, "recur_backward", tensors, y_gradient, tensors.cells);
  });
}

}  // namespace weft
