#include "weft/tests/backends/stand_in/simulated_blas.h"

#include <bit>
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

float widened(std::uint16_t bits, Precision stored) {
  if (stored == Precision::bf16) return std::bit_cast<float>(u32{bits} << 16);
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  float size = fraction == 0 ? INFINITY : NAN;
  if (exponent < 31) {
    size = std::ldexp(static_cast<float>(fraction + (exponent > 0 ? 1024 : 0)),
                      std::max(exponent, 1) - 25);
  }
  return bits >> 15 != 0 ? -size : size;
}

u32 bits_as(float value, Precision stored) {
  const u32 bits = std::bit_cast<u32>(rounded(value, stored));
  if (stored != Precision::fp16) return stored == Precision::bf16 ? bits >> 16 : bits;
  // Scaling moves the exponent to fp16's bias, and subnormals with it.
  const u32 size = std::bit_cast<u32>(std::abs(std::bit_cast<float>(bits)) * 0x1p-112F) >> 13;
  return (bits >> 16 & 0x8000) | (std::isnan(value) ? 0x7e00 : std::min(size, 0x7c00U));
}

/// The first element of op(matrix), which has `rows` and `columns`.
float* elements_of(Operand matrix, u64 rows, u64 columns) {
  if (matrix.transposed) std::swap(rows, columns);
  rule(matrix.leading_dimension >= static_cast<int>(rows),
       "a leading dimension must be at least the rows stored");
  return reinterpret_cast<float*>(simulator().resolve(
      reinterpret_cast<u64>(matrix.address), ((columns - 1) * matrix.leading_dimension + rows) *
                                                 (matrix.stored == Precision::fp32 ? 4 : 2)));
}

/// op(matrix), densely, column by column.
std::vector<float> factor_of(Operand matrix, u64 rows, u64 columns, Precision precision) {
  const float* elements = elements_of(matrix, rows, columns);
  const u64 leading = matrix.leading_dimension;
  std::vector<float> factor(rows * columns);
  for (u64 j = 0; j < columns; ++j) {
    for (u64 i = 0; i < rows; ++i) {
      const u64 at = matrix.transposed ? i * leading + j : j * leading + i;
      std::uint16_t bits = 0;
      std::memcpy(&bits, reinterpret_cast<const char*>(elements) + 2 * at, sizeof bits);
      factor[j * rows + i] = matrix.stored == Precision::fp32 ? rounded(elements[at], precision)
                                                              : widened(bits, matrix.stored);
    }
  }
  return factor;
}

void compute_product(const Product& product) {
  const auto& [m, n, k, alpha, a, b, beta, c, precision, bias, relu] = product;
  const std::vector<float> left = factor_of(a, m, k, precision);
  const std::vector<float> right = factor_of(b, k, n, precision);
  const bool in_halves = c.stored != Precision::fp32;
  const u64 bytes = in_halves ? 2 : 4;
  const std::vector<float> none(static_cast<u64>(m) * n);
  const std::vector<float> biases =
      bias != nullptr ? factor_of({bias, m, false, c.stored}, m, 1, c.stored) : none;
  const std::vector<float> old = beta != 0 ? factor_of(c, m, n, c.stored) : none;
  auto* column = reinterpret_cast<char*>(elements_of(c, m, n));
  for (int j = 0; j < n; ++j, column += bytes * c.leading_dimension) {
    simulator().memory.mark_written(
        reinterpret_cast<u64>(c.address) + bytes * j * c.leading_dimension, bytes * m);
    std::vector<double> sums(m);
    for (int l = 0; l < k; ++l) {
      for (int i = 0; i < m; ++i) sums[i] += double{left[l * m + i]} * right[j * k + l];
    }
    for (int i = 0; i < m; ++i) {
      const double sum = alpha * sums[i] + beta * old[j * m + i] + biases[i];
      const u32 bits = bits_as(static_cast<float>(relu ? std::fmax(sum, 0) : sum), c.stored);
      std::memcpy(column + bytes * i, &bits, bytes);
    }
  }
}

}  // namespace

void Blas::gemm(const Product& product) {
  const auto& [m, n, k, alpha, a, b, beta, c, precision, bias, relu] = product;
  rule(m > 0 && n > 0 && k > 0, "a product's dimensions must be positive");
  rule(a.stored == b.stored && (c.stored == Precision::fp32 || c.stored == a.stored),
       "the factors have one type, and c has that or FP32");
  rule(a.stored == Precision::fp32 || precision == Precision::fp32,
       "factors of 16 bits are not rounded again");
  if (a.stored != Precision::fp32) simulator().counts.products_of_halves += 1;
  if (c.stored != Precision::fp32) simulator().counts.products_into_halves += 1;
  rule(stream != nullptr, "the default stream keeps no order with a non-blocking one");
  // A new shape may load a kernel, and without a workspace a product may allocate.
  if (shapes_met.insert({m, n, k, a.transposed, b.transposed, relu}).second || !has_workspace) {
    simulator().outside_capture();
  }
  simulator().compute(stream, [product] { compute_product(product); });
}

void* create_layout(Precision stored, u64 rows, u64 columns, std::int64_t leading_dimension) {
  const auto layout = std::make_shared<LtLayout>();
  layout->stored = stored;
  layout->rows = rows;
  layout->columns = columns;
  layout->leading_dimension = static_cast<int>(leading_dimension);
  return simulator().create(layout);
}

bool choose_algorithm(const void* handle, const void* preference, void* algorithm) {
  simulator().get<Blas>(handle);
  const LtLimits limits = *simulator().get<LtPreference>(preference);
  static_assert(sizeof limits <= 16);
  std::memcpy(algorithm, &limits, sizeof limits);
  return simulator().settings.has_epilogue_kernels;
}

void lt_multiply(const void* handle, const void* product, const void* alpha, const void* beta,
                 const std::array<LtMatrix, 4>& matrices, const void* algorithm, void* workspace,
                 u64 workspace_bytes, void* stream) {
  Simulator& gpus = simulator();
  const auto what = gpus.get<LtProduct>(product);
  const auto limits = attribute_value<LtLimits>(algorithm, sizeof(LtLimits));
  rule(workspace_bytes >= limits.workspace_bytes, "an algorithm must get its workspace");
  gpus.resolve(reinterpret_cast<u64>(workspace), workspace_bytes);
  std::array<Operand, 4> operands{};
  std::array<std::array<int, 2>, 4> shapes{};
  for (std::size_t i = 0; i < matrices.size(); ++i) {
    rule(reinterpret_cast<u64>(matrices[i].address) % limits.alignments[i] == 0,
         "a matrix must be as aligned as the heuristic was told");
    const auto layout = gpus.get<LtLayout>(matrices[i].layout);
    const bool transposed = (i == 0 && what->transpose_a) || (i == 1 && what->transpose_b);
    operands[i] = {matrices[i].address, layout->leading_dimension, transposed, layout->stored};
    shapes[i] = {static_cast<int>(layout->rows), static_cast<int>(layout->columns)};
    if (transposed) std::swap(shapes[i][0], shapes[i][1]);
  }
  const auto [m, k] = shapes[0];
  const int n = shapes[1][1];
  rule(shapes[1][0] == k && shapes[2] == std::array{m, n}, "the layouts must make a product");
  rule(matrices[2].address == matrices[3].address && matrices[2].layout == matrices[3].layout,
       "a product in place has one layout for C and D");
  rule(what->has_bias && what->bias != nullptr, "a bias needs its epilogue and its address");
  const auto blas = gpus.get<Blas>(handle);
  blas->stream = stream;
  blas->has_workspace = true;
  ++gpus.counts.fused_products;
  blas->gemm({m, n, k, *static_cast<const float*>(alpha), operands[0], operands[1],
              *static_cast<const float*>(beta), operands[3], what->precision, what->bias,
              what->relu});
}

}  // namespace weft::stand_in
