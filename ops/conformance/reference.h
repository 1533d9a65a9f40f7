#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "weft/ops/image/image_shape.h"
#include "weft/ops/optimizer/optimizer.h"

// The mathematics that several checks share, written for plainness and in double precision.
namespace weft::conformance {

struct Matrix {
  Matrix() = default;
  Matrix(u64 rows, u64 columns, double value = 0);

  double& operator()(u64 row, u64 column) { return values[row * columns + column]; }
  double operator()(u64 row, u64 column) const { return values[row * columns + column]; }

  u64 rows = 0;
  u64 columns = 0;
  std::vector<double> values;
};

Matrix tabulate(u64 rows, u64 columns, FunctionRef<double(u64 row, u64 column)> element);
Matrix transposed(const Matrix& x);
Matrix product(const Matrix& a, const Matrix& b);
/// As a factor of a product in that precision, for a value that does not overflow it.
double rounded(double value, Precision precision);
double sum_of(const Matrix& x);
double sum_of_squares(const Matrix& x);

/// What follows a product. A matrix without rows is left out.
Matrix finished(Matrix x, const Matrix& old, const Matrix& bias, bool relu,
                const Matrix& mask = {});

/// Calls visit(the window's number, a place in it, the pixel there) for each place that is not
/// padding. Windows and pixels are counted over all the images.
void for_each_tap(u64 images, ImageShape image, Window window,
                  FunctionRef<void(u64 position, u64 tap, u64 pixel)> visit);

struct NamedOptimizer {
  std::string_view name;
  OptimizerKind kind;
};

constexpr std::array<NamedOptimizer, 6> kOptimizers{{
    {"sgd", OptimizerKind::sgd},
    {"adagrad", OptimizerKind::adagrad},
    {"rowwise adagrad", OptimizerKind::rowwise_adagrad},
    {"adam", OptimizerKind::adam},
    {"adamw", OptimizerKind::adamw},
    {"ftrl", OptimizerKind::ftrl},
}};

/// Every setting is large enough to show if it is ignored or misplaced.
constexpr UpdateRule telling_rule(OptimizerKind kind) {
  return {kind, 0.125F, 0.25F, 0.75F, 0.875F, 0.0625F};
}

/// Another for each step.
constexpr UpdateControl telling_control(u32 step) {
  const auto later = static_cast<float>(step + 1);
  return {0.25F / later, 0.75F / later, 1 + 1 / later, 1 + 2 / later};
}

struct Learner {
  Matrix weights;
  Matrix first;
  Matrix second;
};

/// One step on one row. Row-wise state has one column.
void update_row(const UpdateRule& rule, const UpdateControl& control, const Matrix& gradient,
                u64 row, Learner& learner);

}  // namespace weft::conformance
