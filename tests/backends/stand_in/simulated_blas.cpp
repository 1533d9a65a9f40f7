#include "weft/tests/backends/stand_in/simulated_blas.h"

#include <cmath>

namespace weft::stand_in {
namespace {

float rounded(float value, Precision precision) {
  if (precision == Precision::fp32 || !std::isfinite(value)) return value;
  int exponent = 0;
  std::frexp(value, &exponent);
  int last_bit = exponent - (precision == Precision::bf16 ? 8 : 11);
  if (precision == Precision::fp16) {
    if (std::abs(value) >= 65520) return value * INFINITY;
    last_bit = std::max(last_bit, -24);
  }
  return std::ldexp(std::nearbyint(std::ldexp(value, -last_bit)), last_bit);
}

/// The first element of op(matrix), which has `rows` and `columns`.
float* elements_of(Operand matrix, u64 rows, u64 columns) {
  if (matrix.transposed) std::swap(rows, columns);
  rule(matrix.leading_dimension >= static_cast<int>(rows),
       "a leading dimension must be at least the rows stored");
  return simulator().resolve(reinterpret_cast<u64>(matrix.address),
                             ((columns - 1) * matrix.leading_dimension + rows) * sizeof(float));
}

/// op(matrix), densely, column by column.
std::vector<float> factor_of(Operand matrix, u64 rows, u64 columns, Precision precision) {
  const float* elements = elements_of(matrix, rows, columns);
  const u64 leading = matrix.leading_dimension;
  std::vector<float> factor(rows * columns);
  for (u64 j = 0; j < columns; ++j) {
    for (u64 i = 0; i < rows; ++i) {
      factor[j * rows + i] =
          rounded(elements[matrix.transposed ? i * leading + j : j * leading + i], precision);
    }
  }
  return factor;
}

}  // namespace

void Blas::gemm(int m, int n, int k, float alpha, Operand a, Operand b, float beta, Operand c,
                Precision precision) {
  rule(m > 0 && n > 0 && k > 0, "a product's dimensions must be positive");
  rule(stream != nullptr, "the default stream keeps no order with a non-blocking one");
  // A new shape may load a kernel.
  if (shapes_met.insert({m, n, k, a.transposed, b.transposed}).second)
    simulator().outside_capture();
  simulator().compute(stream, [=] {
    const std::vector<float> left = factor_of(a, m, k, precision);
    const std::vector<float> right = factor_of(b, k, n, precision);
    float* column = elements_of(c, m, n);
    for (int j = 0; j < n; ++j, column += c.leading_dimension) {
      std::vector<double> sums(m);
      for (int l = 0; l < k; ++l) {
        for (int i = 0; i < m; ++i) sums[i] += double{left[l * m + i]} * right[j * k + l];
      }
      for (int i = 0; i < m; ++i) column[i] = alpha * sums[i] + (beta == 0 ? 0 : beta * column[i]);
    }
  });
}

}  // namespace weft::stand_in
