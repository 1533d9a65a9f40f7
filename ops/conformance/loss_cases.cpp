#include <algorithm>
#include <cmath>

#include "weft/ops/conformance/cases.h"
#include "weft/ops/conformance/queues.h"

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

constexpr LossControl kLossControl{.gradient_scale = 0.75F, .history_row = 1};

/// The history that a loss adds a row of partial sums to, and what it should then hold.
struct History {
  History(Trial& trial, const OpQueue& queue, Size size)
      : parts(queue.loss_sums(size.rows, size.columns)),
        part_rows(std::bit_ceil(ceil_div(size.rows, parts))),
        expected(trial.random(3, parts + 1)),
        placed(trial.place(expected)) {
    std::fill_n(&expected(kLossControl.history_row, 0), parts, 0);
  }

  void add_expected(u64 row, double loss) {
    expected(kLossControl.history_row, row / part_rows) += loss;
  }

  u64 parts;
  u64 part_rows;
  Matrix expected;
  Tensor placed;
};

void check_loss(Trial& trial, OpQueue& queue, LossKind kind, Size size, bool weighted) {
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

  History history(trial, queue, size);
  const Tensor gradient = trial.poisoned(rows, size.columns);
  const Tensor placed_outputs = trial.place(outputs);
  const Tensor placed_targets = trial.place_contiguous(targets);
  const Tensor placed_weights = weighted ? trial.place_contiguous(weights) : Tensor();
  queue.loss(kind, placed_outputs, placed_targets, placed_weights,
             trial.place_control(kLossControl), gradient, history.placed);
  queue.flush();

  Matrix slopes(rows, size.columns);
  for (u64 i = 0; i < rows; ++i) {
    history.add_expected(i, weights(i, 0) * sample_loss(kind, outputs, i, targets(i, 0), slopes));
    for (u64 c = 0; c < size.columns; ++c)
      slopes(i, c) *= kLossControl.gradient_scale * weights(i, 0);
  }
  trial.expect("gradient", gradient, slopes);
  trial.expect("history", history.placed, history.expected);
}

void check_loss_sizes(Trial& trial, LossKind kind) {
  const std::vector<Size> sizes =
      kind == LossKind::softmax
          ? trial.sizes({{1, 1}, {259, 3}, {13, 21}}, {{2051, 10}, {512, 16}, {70, 1003}})
          : trial.sizes({{1, 1}, {259, 1}}, {{256, 1}, {8195, 1}});
  for (const Size size : sizes) {
    for (const bool weighted : {false, true}) {
      on_each_queue(trial, size.rows,
                    [&](OpQueue& queue) { check_loss(trial, queue, kind, size, weighted); });
    }
  }
}

/// The loss of a head with one output. Its slope is taken from this by a central difference.
double head_value(const LossHead& head, double output, double target) {
  const double error = output - target;
  const double power = head.parameter;
  const double mean = std::exp(output);
  switch (head.kind) {
    case HeadLoss::logistic:
      return std::log1p(std::exp(target > 0 ? -output : output));
    case HeadLoss::poisson:
      return 2 * ((target > 0 ? target * std::log(target / mean) : 0) - target + mean);
    case HeadLoss::tweedie:
      return 2 * (std::pow(target, 2 - power) / (1 - power) / (2 - power) -
                  target * std::pow(mean, 1 - power) / (1 - power) +
                  std::pow(mean, 2 - power) / (2 - power));
    case HeadLoss::absolute:
      return std::abs(error);
    case HeadLoss::huber:
      return std::abs(error) < power ? error * error / 2 : power * (std::abs(error) - power / 2);
    case HeadLoss::quantile:
      return error > 0 ? (1 - power) * error : -power * error;
    default:
      return error * error;
  }
}

void check_heads_loss(Trial& trial, OpQueue& queue, u64 rows, u32 classes, bool weighted) {
  std::vector<double> class_weights{0.5, 3, 1.25};
  class_weights.resize(classes, 0.75);
  // The softmax is last, so that every other head's output has its own index.
  const std::vector<LossHead> list{
      {HeadLoss::logistic, 1, 0},       {HeadLoss::squared, 1, 2},
      {HeadLoss::poisson, 1, 3},        {HeadLoss::tweedie, 1, 3, 1.25F},
      {HeadLoss::absolute, 1, 2},       {HeadLoss::huber, 1, 2, 0.5F},
      {HeadLoss::quantile, 1, 2, 0.1F}, {HeadLoss::softmax, classes, 1}};
  LossHeads heads;
  for (const LossHead& head : list) {
    const u64 count = weighted && head.target < 2 ? std::max(head.outputs, 2U) : 0;
    heads.add(head, std::span(class_weights).first(count));
  }
  trial.begin({rows, heads.outputs()});
  const Matrix outputs = trial.random(rows, heads.outputs(), -2, 2);
  Matrix targets = trial.random(rows, heads.targets());
  for (u64 i = 0; i < rows; ++i) {
    targets(i, 0) = static_cast<double>(trial.random_below(2));
    targets(i, 1) = static_cast<double>(trial.random_below(classes));
    targets(i, 3) = static_cast<double>(trial.random_below(5)) / 2;
    if (i % 3 == 1) targets(i, i % heads.targets()) = NAN;
  }
  const Matrix weights = weighted ? trial.random(rows, 1, 0, 2) : Matrix(rows, 1, 1);
  History history(trial, queue, {rows, heads.outputs()});
  const Tensor gradient = trial.poisoned(rows, heads.outputs());
  queue.loss_of_heads(heads, trial.place(outputs), trial.place(targets),
                      weighted ? trial.place_contiguous(weights) : Tensor(),
                      trial.place_control(kLossControl), gradient, history.placed);
  queue.flush();

  Matrix slopes(rows, heads.outputs());
  for (u64 i = 0; i < rows; ++i) {
    for (u64 first = 0; first < list.size(); ++first) {
      const LossHead& head = list[first];
      const double target = targets(i, head.target);
      if (std::isnan(target)) continue;
      const double weight =
          weights(i, 0) *
          (weighted && head.target < 2 ? class_weights[static_cast<u64>(target)] : 1);
      const Matrix own =
          tabulate(1, head.outputs, [&](u64, u64 c) { return outputs(i, first + c); });
      Matrix own_slopes(1, head.outputs);
      double value = 0;
      if (head.kind == HeadLoss::softmax) {
        value = sample_loss(LossKind::softmax, own, 0, target, own_slopes);
      } else {
        constexpr double kStep = 1e-8;
        value = head_value(head, own(0, 0), target);
        own_slopes(0, 0) = (head_value(head, own(0, 0) + kStep, target) -
                            head_value(head, own(0, 0) - kStep, target)) /
                           (2 * kStep);
      }
      history.add_expected(i, weight * value);
      for (u64 c = 0; c < head.outputs; ++c)
        slopes(i, first + c) = kLossControl.gradient_scale * weight * own_slopes(0, c);
    }
  }
  trial.expect("gradient", gradient, slopes);
  trial.expect("history", history.placed, history.expected);
}

void check_heads_sizes(Trial& trial) {
  for (const Size size : trial.sizes({{1, 3}, {259, 3}}, {{2051, 3}, {7, 31}})) {
    for (const bool weighted : {false, true}) {
      on_each_queue(trial, size.rows, [&](OpQueue& queue) {
        check_heads_loss(trial, queue, size.rows, size.columns, weighted);
      });
    }
  }
}

}  // namespace

void add_loss_cases(Cases& cases) {
  cases.push_back({"logistic loss", [](Trial& t) { check_loss_sizes(t, LossKind::logistic); }});
  cases.push_back({"softmax loss", [](Trial& t) { check_loss_sizes(t, LossKind::softmax); }});
  cases.push_back({"squared loss", [](Trial& t) { check_loss_sizes(t, LossKind::squared); }});
  cases.push_back({"loss of several heads", check_heads_sizes});
}

}  // namespace weft::conformance
