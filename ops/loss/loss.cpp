#include "weft/ops/loss/loss.h"

#include "op_kernels.h"
#include "weft/ops/checks.h"
#include "weft/ops/launching.h"
#include "weft/ops/loss/loss_cpu.h"

namespace weft {

static_assert(kLossBlock == kGroupSize, "a group sums one block");

void loss(Device& device, LossKind kind, const Tensor& outputs, const Tensor& targets,
          const Tensor& weights, const Tensor& control, const Tensor& gradient,
          const Tensor& history) {
  // A float holds every class index up to here.
  constexpr u64 kMostClasses = 1 << 24;
  const u64 rows = outputs.rows();
  const u64 blocks = ceil_div(rows, kLossBlock);
  const u64 most_columns = kind == LossKind::softmax ? kMostClasses : 1;
  require(outputs.size() > 0 && outputs.columns() <= most_columns,
          "loss: the outputs are {}x{}, but this loss takes rows of at most {}", rows,
          outputs.columns(), most_columns);
  require_size("loss", "the column of targets", targets, rows);
  if (weights) require_size("loss", "the column of weights", weights, rows);
  require_control<LossControl>("loss", control);
  require_shape("loss", "the gradient", gradient, rows, outputs.columns());
  require_floats("loss", "the matrix of outputs", outputs);
  require_floats("loss", "the history", history);
  require(history.rows() > 0 && history.columns() >= blocks,
          "loss: the history is {}x{}, but {} samples need {} columns", history.rows(),
          history.columns(), rows, blocks);

  const u64 elements = 2 * outputs.size() + rows + weights.size();
  profiled(device, op_event("loss", 6 * outputs.size(), elements), [&] {
    if (device.host()) {
      return cpu::loss(device.threads(), kind, outputs, targets, weights, control, gradient,
                       history);
    }
    const auto classes = static_cast<u32>(outputs.columns());
    const u32 weighted = weights ? 1 : 0;
    if (kind == LossKind::softmax) {
      const u32 lanes = power_of_two_for(fours_in(classes), 64);
      launch(device, op_kernels(), "softmax_rows", grid_of_items(rows * lanes),
             {rows, classes, lanes, outputs, outputs.stride(), targets, weighted, weights, control,
              gradient, gradient.stride()});
    }
    launch(
        device, op_kernels(), "loss_blocks", {blocks, kGroupSize},
        {static_cast<u32>(kind), rows, classes, outputs, outputs.stride(), targets, weighted,
         weights, control, gradient, gradient.stride(), history, history.rows(), history.stride()});
  });
}

}  // namespace weft
