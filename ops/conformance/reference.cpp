#include "weft/ops/conformance/reference.h"

#include <algorithm>
#include <cmath>

namespace weft::conformance {

Matrix::Matrix(u64 rows, u64 columns, double value)
    : rows(rows), columns(columns), values(rows * columns, value) {}

Matrix tabulate(u64 rows, u64 columns, FunctionRef<double(u64, u64)> element) {
  Matrix x(rows, columns);
  for (u64 i = 0; i < rows; ++i) {
    for (u64 j = 0; j < columns; ++j) x(i, j) = element(i, j);
  }
  return x;
}

Matrix transposed(const Matrix& x) {
  return tabulate(x.columns, x.rows, [&](u64 i, u64 j) { return x(j, i); });
}

Matrix product(const Matrix& a, const Matrix& b) {
  Matrix c(a.rows, b.columns);
  for (u64 i = 0; i < a.rows; ++i) {
    double* const sums = c.values.data() + i * c.columns;
    for (u64 k = 0; k < a.columns; ++k) {
      const double factor = a(i, k);
      const double* const line = b.values.data() + k * b.columns;
      for (u64 j = 0; j < b.columns; ++j) sums[j] += factor * line[j];
    }
  }
  return c;
}

double rounded(double value, Precision precision) {
  if (precision == Precision::fp32) return value;
  int exponent = 0;
  std::frexp(value, &exponent);
  int last_bit = exponent - (precision == Precision::bf16 ? 8 : 11);
  if (precision == Precision::fp16) last_bit = std::max(last_bit, -24);
  const double units = std::ldexp(value, -last_bit);
  return std::ldexp(precision == Precision::tf32 ? std::round(units) : std::nearbyint(units),
                    last_bit);
}

double sum_of(const Matrix& x) {
  double sum = 0;
  for (const double value : x.values) sum += value;
  return sum;
}

double sum_of_squares(const Matrix& x) {
  double sum = 0;
  for (const double value : x.values) sum += value * value;
  return sum;
}

Matrix finished(Matrix x, const Matrix& old, const Matrix& bias, bool relu, const Matrix& mask) {
  for (u64 i = 0; i < x.rows; ++i) {
    for (u64 j = 0; j < x.columns; ++j) {
      if (old.rows > 0) x(i, j) += old(i, j);
      if (bias.rows > 0) x(i, j) += bias(0, j);
      if (relu) x(i, j) = std::max(x(i, j), 0.0);
      if (mask.rows > 0 && mask(i, j) <= 0) x(i, j) = 0;
    }
  }
  return x;
}

void for_each_tap(u64 images, ImageShape image, Window window,
                  FunctionRef<void(u64 position, u64 tap, u64 pixel)> visit) {
  u64 position = 0;
  for (u64 index = 0; index < images; ++index) {
    for (u64 top = 0; top + window.size <= image.height + 2 * window.padding;
         top += window.stride) {
      for (u64 left = 0; left + window.size <= image.width + 2 * window.padding;
           left += window.stride, ++position) {
        for (u64 tap = 0; tap < u64{window.size} * window.size; ++tap) {
          const u64 line = top + tap / window.size - window.padding;
          const u64 column = left + tap % window.size - window.padding;
          if (line >= image.height || column >= image.width) continue;
          visit(position, tap, (index * image.height + line) * image.width + column);
        }
      }
    }
  }
}

void update_row(const UpdateRule& rule, const UpdateControl& control, const Matrix& gradient,
                u64 row, Learner& learner) {
  const double rate = control.learning_rate;
  const double decay = rule.weight_decay;
  const bool decays_gradient =
      rule.kind != OptimizerKind::adamw && rule.kind != OptimizerKind::ftrl;
  const u64 width = gradient.columns;
  const Matrix full = tabulate(1, width, [&](u64, u64 j) {
    return control.gradient_scale * gradient(row, j) +
           (decays_gradient ? decay * learner.weights(row, j) : 0);
  });
  if (rule.kind == OptimizerKind::rowwise_adagrad) {
    learner.first(row, 0) += sum_of_squares(full) / width;
  }
  for (u64 j = 0; j < width; ++j) {
    const double g = full(0, j);
    double& w = learner.weights(row, j);
    if (rule.kind == OptimizerKind::sgd) {
      w -= rate * g;
    } else if (rule.kind == OptimizerKind::adagrad) {
      learner.first(row, j) += g * g;
      w -= rate * g / (std::sqrt(learner.first(row, j)) + rule.epsilon);
    } else if (rule.kind == OptimizerKind::rowwise_adagrad) {
      w -= rate * g / (std::sqrt(learner.first(row, 0)) + rule.epsilon);
    } else if (rule.kind == OptimizerKind::ftrl) {
      double& linear = learner.first(row, j);
      double& squares = learner.second(row, j);
      const double root = std::sqrt(squares + g * g);
      linear += g - (root - std::sqrt(squares)) / rate * w;
      squares += g * g;
      const double excess = linear - std::clamp<double>(linear, -rule.l1, rule.l1);
      if (root > 0) w = -excess / ((root + rule.epsilon) / rate + decay);
    } else {
      if (rule.kind == OptimizerKind::adamw) w -= rate * decay * w;
      double& mean = learner.first(row, j);
      double& squares = learner.second(row, j);
      mean = rule.beta1 * mean + (1.0 - rule.beta1) * g;
      squares = rule.beta2 * squares + (1.0 - rule.beta2) * g * g;
      w -= rate * control.first_correction * mean /
           (std::sqrt(control.second_correction * squares) + rule.epsilon);
    }
  }
}

}  // namespace weft::conformance
