#include "weft/ops/conformance/sequence_reference.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace weft::conformance {
namespace {

const double* place_in(const Matrix& x, u64 row, u64 column = 0) {
  return &x.values[row * x.columns + column];
}

double dot_of(const double* a, const double* b, u64 count) {
  return std::inner_product(a, a + count, b, 0.0);
}

void add_scaled(double factor, const double* x, u64 count, double* sums) {
  for (u64 i = 0; i < count; ++i) sums[i] += factor * x[i];
}

Passes zero_passes(const Matrix& x, u64 width, const Matrix& weights) {
  return {Matrix(x.rows, width), Matrix(x.rows, x.columns), Matrix(weights.rows, weights.columns)};
}

}  // namespace

Passes normalized(Norm norm, const Matrix& x, const Matrix& weight, const Matrix& bias,
                  const Matrix& above) {
  const u64 width = x.columns;
  const bool centres = norm == Norm::layer;
  const double terms = centres ? static_cast<double>(width) : 1;
  Passes passes = zero_passes(x, width, weight);
  std::vector<double> normal(width);
  std::vector<double> slopes(width);
  const auto mean_of = [&](const double* row) {
    return centres ? std::accumulate(row, row + width, 0.0) / terms : 0;
  };
  for (u64 i = 0; i < x.rows; ++i) {
    const double mean = mean_of(place_in(x, i));
    for (u64 j = 0; j < width; ++j) normal[j] = x(i, j) - mean;
    const double length =
        std::sqrt(dot_of(normal.data(), normal.data(), width) / terms + (centres ? 1e-5 : 1e-12));
    for (u64 j = 0; j < width; ++j) {
      normal[j] /= length;
      passes.y(i, j) = weight.rows > 0 ? normal[j] * weight(0, j) + bias(0, j) : normal[j];
      if (above.rows == 0) continue;
      slopes[j] = above(i, j) * (weight.rows > 0 ? weight(0, j) : 1);
      if (weight.rows > 0) passes.weight_gradient(0, j) += above(i, j) * normal[j];
    }
    const double level = mean_of(slopes.data());
    const double along = dot_of(slopes.data(), normal.data(), width) / terms;
    for (u64 j = 0; j < width; ++j)
      passes.x_gradient(i, j) = (slopes[j] - level - normal[j] * along) / length;
  }
  return passes;
}

Passes attended(const Matrix& qkv, const Matrix& positions, const Matrix& distance_bias,
                const Matrix& above) {
  const u64 all = qkv.columns / 3;
  const u64 width = all / distance_bias.rows;
  const double scale = 1 / std::sqrt(width);
  Passes passes = zero_passes(qkv, all, distance_bias);
  for (u64 row = 0; row < qkv.rows; ++row) {
    std::vector<double> shares(
        std::min(static_cast<u64>(positions(row, 0)) + 1, distance_bias.columns));
    for (u64 head = 0; head < distance_bias.rows; ++head) {
      const u64 column = head * width;
      const double* const query = place_in(qkv, row, column);
      const auto key = [&](u64 far) { return place_in(qkv, row - far, all + column); };
      for (u64 far = 0; far < shares.size(); ++far)
        shares[far] = scale * dot_of(query, key(far), width) + distance_bias(head, far);
      const double largest = std::ranges::max(shares);
      double total = 0;
      for (double& share : shares) total += share = std::exp(share - largest);
      double* const y = &passes.y(row, column);
      for (u64 far = 0; far < shares.size(); ++far)
        add_scaled(shares[far] /= total, key(far) + all, width, y);
      if (above.rows == 0) continue;

      const double* const dy = place_in(above, row, column);
      const double mean = dot_of(dy, y, width);
      for (u64 far = 0; far < shares.size(); ++far) {
        const double slope = shares[far] * (dot_of(dy, key(far) + all, width) - mean);
        passes.weight_gradient(head, far) += slope;
        add_scaled(scale * slope, key(far), width, &passes.x_gradient(row, column));
        add_scaled(scale * slope, query, width, &passes.x_gradient(row - far, all + column));
        add_scaled(shares[far], dy, width, &passes.x_gradient(row - far, 2 * all + column));
      }
    }
  }
  return passes;
}

Passes recurred(const Matrix& gates, const Matrix& positions, const Matrix& weights,
                const Matrix& above) {
  enum Gate : u64 { kInput, kForget, kNews, kOutput };
  const u64 units = weights.rows;
  Passes passes = zero_passes(gates, units, weights);
  Matrix opened = gates;
  Matrix cells(gates.rows, units);
  const auto continues = [&](u64 row) { return positions(row, 0) > 0; };
  const auto gate = [&](u64 row, Gate kind, u64 j) { return opened(row, kind * units + j); };
  const auto old_cell = [&](u64 row, u64 j) { return continues(row) ? cells(row - 1, j) : 0; };
  for (u64 row = 0; row < gates.rows; ++row) {
    for (u64 k = 0; continues(row) && k < units; ++k)
      add_scaled(passes.y(row - 1, k), place_in(weights, k), 4 * units, &opened(row, 0));
    for (u64 j = 0; j < 4 * units; ++j) {
      double& value = opened(row, j);
      value = j / units == kNews ? std::tanh(value) : 1 / (1 + std::exp(-value));
    }
    for (u64 j = 0; j < units; ++j) {
      cells(row, j) =
          gate(row, kForget, j) * old_cell(row, j) + gate(row, kInput, j) * gate(row, kNews, j);
      passes.y(row, j) = gate(row, kOutput, j) * std::tanh(cells(row, j));
    }
  }

  Matrix y_slopes = above;
  Matrix cell_slopes(above.rows, units);
  for (u64 row = above.rows; row-- > 0;) {
    double* const slopes = &passes.x_gradient(row, 0);
    for (u64 j = 0; j < units; ++j) {
      const double shown = std::tanh(cells(row, j));
      const double inner =
          cell_slopes(row, j) + y_slopes(row, j) * gate(row, kOutput, j) * (1 - shown * shown);
      if (continues(row)) cell_slopes(row - 1, j) = inner * gate(row, kForget, j);
      slopes[kInput * units + j] = inner * gate(row, kNews, j);
      slopes[kForget * units + j] = inner * old_cell(row, j);
      slopes[kNews * units + j] = inner * gate(row, kInput, j);
      slopes[kOutput * units + j] = y_slopes(row, j) * shown;
    }
    for (u64 j = 0; j < 4 * units; ++j) {
      const double value = opened(row, j);
      slopes[j] *= j / units == kNews ? 1 - value * value : value * (1 - value);
    }
    for (u64 k = 0; continues(row) && k < units; ++k) {
      y_slopes(row - 1, k) += dot_of(slopes, place_in(weights, k), 4 * units);
      add_scaled(passes.y(row - 1, k), slopes, 4 * units, &passes.weight_gradient(k, 0));
    }
  }
  return passes;
}

}  // namespace weft::conformance
