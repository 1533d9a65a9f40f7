#include <algorithm>
#include <cmath>

#include "weft/ops/conformance/cases.h"
#include "weft/ops/loss/loss.h"

namespace weft::conformance {
namespace {

/// One sample's loss. Its derivatives go to the same row of `slopes`.
double sample_loss(LossKind kind, const Matrix& outputs, u64 row, double target, Matrix& slopes) {
  if (kind == LossKind::squared) {
    slopes(row, 0) = 2 * (outputs(row, 0) - target);
    return (outputs(row, 0) - target) * (outputs(row, 0) - target);
  }
  if (kind == LossKind::logistic) {
    slopes(row, 0) = 1 / (1 + std::exp(-outputs(row, 0))) - target;
    return std::log1p(std::exp(target > 0 ? -outputs(row, 0) : outputs(row, 0)));
  }
  const auto label = static_cast<u64>(target);
  double total = 0;
  for (u64 c = 0; c < outputs.columns; ++c) total += std::exp(outputs(row, c));
  for (u64 c = 0; c < outputs.columns; ++c) {
    slopes(row, c) = std::exp(outputs(row, c)) / total - (c == label ? 1 : 0);
  }
  return std::log(total) - outputs(row, label);
}

void check_loss(Trial& trial, LossKind kind, Size size, bool weighted) {
  constexpr LossControl kControl{.gradient_scale = 0.75F, .history_row = 1};
  trial.begin(size);
  const u64 rows = size.rows;
  Matrix outputs = trial.random(rows, size.columns, -4, 4);
  // The exponentials of these leave the range of a float.
  if (kind != LossKind::squared) {
    for (u64 i = 2; i < rows; i += 5) outputs(i, i % size.columns) = i % 2 == 0 ? 150 : -150;
  }
  const Matrix targets =
      kind == LossKind::squared ? trial.random(rows, 1) : tabulate(rows, 1, [&](u64, u64) {
        return trial.random_below(kind == LossKind::softmax ? size.columns : 2);
      });
  Matrix weights = weighted ? trial.random(rows, 1, 0, 2) : Matrix(rows, 1, 1);
  if (weighted && rows > 1) weights(1, 0) = 0;

  const u64 blocks = ceil_div(rows, kLossBlock);
  Matrix sums = trial.random(3, blocks + 1);
  const Tensor history = trial.place(sums);
  const Tensor gradient = trial.poisoned(rows, size.columns);
  const Tensor placed_outputs = trial.place(outputs);
  const Tensor placed_targets = trial.place_contiguous(targets);
  const Tensor placed_weights = weighted ? trial.place_contiguous(weights) : Tensor();
  loss(trial.device(), kind, placed_outputs, placed_targets, placed_weights,
       trial.place_control(kControl), gradient, history);

  Matrix slopes(rows, size.columns);
  std::fill_n(&sums(kControl.history_row, 0), blocks, 0);
  for (u64 i = 0; i < rows; ++i) {
    sums(kControl.history_row, i / kLossBlock) +=
        weights(i, 0) * sample_loss(kind, outputs, i, targets(i, 0), slopes);
    for (u64 c = 0; c < size.columns; ++c) slopes(i, c) *= kControl.gradient_scale * weights(i, 0);
  }
  trial.expect("gradient", gradient, slopes);
  trial.expect("history", history, sums);
}

void check_loss_sizes(Trial& trial, LossKind kind) {
  const std::vector<Size> sizes =
      kind == LossKind::softmax
          ? trial.sizes({{1, 1}, {259, 3}, {13, 21}}, {{2051, 10}, {512, 16}, {70, 1003}})
          : trial.sizes({{1, 1}, {259, 1}}, {{256, 1}, {8195, 1}});
  for (const Size size : sizes) {
    for (const bool weighted : {false, true}) check_loss(trial, kind, size, weighted);
  }
}

}  // namespace

void add_loss_cases(Cases& cases) {
  cases.push_back({"logistic loss", [](Trial& t) { check_loss_sizes(t, LossKind::logistic); }});
  cases.push_back({"softmax loss", [](Trial& t) { check_loss_sizes(t, LossKind::softmax); }});
  cases.push_back({"squared loss", [](Trial& t) { check_loss_sizes(t, LossKind::squared); }});
}

}  // namespace weft::conformance
