// Factors and results in 16 bits.
#include <bit>

#include "weft/ops/conformance/cases.h"
#include "weft/ops/conformance/embedding_scenarios.h"
#include "weft/ops/dense/halves.h"
#include "weft/ops/dense/portable_matmul.h"
#include "weft/ops/embedding/row_codec.h"

namespace weft::conformance {
namespace {

constexpr std::array kHalfTypes{ElementType::fp16, ElementType::bf16};

double value_of_half(std::uint16_t bits, ElementType type) {
  if (type == ElementType::bf16) return std::bit_cast<float>(u32{bits} << 16);
  float value = 0;
  decode(type, &bits, {&value, 1});
  return value;
}

Matrix in_type(Matrix x, ElementType type) {
  for (double& value : x.values)
    value = rounded(value, type == ElementType::fp16 ? Precision::fp16 : Precision::bf16);
  return x;
}

Tensor place_halves(Trial& trial, const Matrix& x, ElementType type) {
  Tensor halves = padded_halves(trial.device(), type, x.rows, x.columns);
  round_to_halves(trial.device(), trial.place(x), halves);
  return halves;
}

/// Its padding must still be zeros.
void expect_halves(Trial& trial, const Tensor& halves, const Matrix& reference,
                   Tolerance tolerance) {
  const Tensor whole = halves.resized(round_up(halves.rows(), kHalfPadding), halves.stride());
  std::vector<std::uint16_t> bits(whole.size());
  download(trial.device(), whole, bits.data());
  const auto found = [&](u64 row, u64 column) {
    return value_of_half(bits[row * whole.stride() + column], whole.type());
  };
  const auto padded = [&](u64 row, u64 column) {
    return row < reference.rows && column < reference.columns ? reference(row, column) : 0;
  };
  trial.expect(to_string(whole.type()), tabulate(whole.rows(), whole.columns(), found),
               tabulate(whole.rows(), whole.columns(), padded), tolerance);
}

/// For a result that is rounded once or twice.
Tolerance for_halves(ElementType type) { return {type == ElementType::fp16 ? 2e-3 : 2e-2}; }

void check_rounding_to_halves(Trial& trial) {
  for (const ElementType type : kHalfTypes) {
    for (const u64 columns : {7, 16}) {
      trial.begin({3, columns});
      Matrix x = trial.random(3, columns);
      // Ties in each type, and fp16's least and largest.
      std::ranges::copy(std::array<double, 7>{2049, 2051, 257, 259, 0x1p-25, 0x3p-25, 65519},
                        x.values.begin());
      expect_halves(trial, place_halves(trial, x, type), in_type(x, type), kExact);
    }
  }
}

void check_finishing_halves(Trial& trial) {
  for (const ElementType type : kHalfTypes) {
    trial.begin({3, 7});
    const Matrix x = in_type(trial.random(3, 7), type);
    const Matrix bias = in_type(trial.random(1, 7), type);
    const Matrix mask = in_type(trial.random(3, 7), type);
    const Tensor halves = place_halves(trial, x, type);
    finish_product(trial.device(), halves, {.bias = place_halves(trial, bias, type), .relu = true});
    expect_halves(trial, halves, finished(x, {}, bias, true), for_halves(type));
    const Tensor floats = trial.place(x);
    finish_product(trial.device(), floats, {.mask = place_halves(trial, mask, type)});
    trial.expect("masked", floats, finished(x, {}, {}, false, mask), kExact);
  }
}

void check_lookup_into_halves(Trial& trial) {
  for (const ElementType type : kHalfTypes) {
    for (const Scenario& scenario : {projected_scenario(true), added_scenario(true, 8)}) {
      EmbeddingRig rig(trial, scenario);
      if (!rig.embedding().writes_halves()) return;
      rig.draw(Draw::even);
      const Matrix x = rig.lookup();
      const Tensor rows = padded_halves(trial.device(), type, x.rows, x.columns);
      rig.embedding().lookup(rows);
      expect_halves(trial, rows, x, for_halves(type));
      const u64 units = scenario.options.projected_width;
      if (units == 0) continue;
      const Matrix w = trial.random(x.columns, units, -0.1F, 0.1F);
      const Matrix bias = trial.random(1, units);
      const Tensor y = padded_halves(trial.device(), type, x.rows, units);
      rig.embedding().project(trial.place_contiguous(w), trial.place(bias), false, true, y);
      expect_halves(trial, y, finished(product(x, w), {}, bias, true), {2e-2});
    }
  }
}

/// The three products of a layer, by the library, with a depth that needs padding.
void check_products_of_halves(Trial& trial) {
  Device& device = trial.device();
  const std::optional<ElementType> type = half_type(device);
  if (!type) return;
  trial.begin({21, 27});
  const Matrix x = in_type(trial.random(21, 27), *type);
  const Matrix w = in_type(trial.random(27, 24), *type);
  const Matrix bias = in_type(trial.random(1, 24), *type);
  const Matrix dy = in_type(trial.random(21, 24), *type);
  const Tensor inputs = place_halves(trial, x, *type);
  const Tensor weights = place_halves(trial, w, *type);
  const Tensor gradient = place_halves(trial, dy, *type);
  const auto [a, b] = with_padded_depth(inputs, weights);
  const Tensor y = padded_halves(device, *type, 21, 24);
  matmul(device, a, b, y, {.bias = place_halves(trial, bias, *type), .relu = true});
  expect_halves(trial, y, finished(product(x, w), {}, bias, true), for_halves(*type));
  const Tensor dw = trial.poisoned(27, 24);
  matmul(device, inputs, gradient, dw, {.transpose_a = true});
  trial.expect("the weights' gradient", dw, product(transposed(x), dy), for_sum(21));
  const Tensor dx = trial.poisoned(21, 27);
  matmul(device, gradient, weights, dx, {.transpose_b = true, .mask = inputs});
  trial.expect("the input's gradient", dx, finished(product(dy, transposed(w)), {}, {}, false, x),
               for_sum(24));
}

}  // namespace

void add_halves_cases(Cases& cases) {
  cases.push_back({"factors in 16 bits", [](Trial& trial) {
                     check_rounding_to_halves(trial);
                     check_finishing_halves(trial);
                     check_lookup_into_halves(trial);
                     check_products_of_halves(trial);
                   }});
}

}  // namespace weft::conformance
