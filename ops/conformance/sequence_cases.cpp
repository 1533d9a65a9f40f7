#include <fmt/format.h>

#include "weft/ops/conformance/cases.h"
#include "weft/ops/conformance/sequence_reference.h"
#include "weft/ops/sequence/sequence.h"

namespace weft::conformance {
namespace {

using Lengths = std::vector<u32>;

Matrix positions_in(const Lengths& lengths) {
  Matrix positions(0, 1);
  for (const u32 length : lengths) {
    for (u32 i = 0; i < length; ++i, ++positions.rows) positions.values.push_back(i);
  }
  return positions;
}

Lengths random_lengths(Trial& trial, u64 count, u32 longest) {
  Lengths lengths(count);
  for (u32& length : lengths) length = 1 + static_cast<u32>(trial.random_below(longest));
  return lengths;
}

void check_norm(Trial& trial, Size size, Norm norm, bool learned) {
  const auto [rows, columns] = size;
  trial.begin(size);
  Matrix x = trial.random(rows, columns, -1, 3);
  if (norm == Norm::layer) std::fill_n(x.values.begin(), columns, 0);
  const Matrix weight = trial.random(learned ? 1 : 0, columns);
  const Matrix bias = trial.random(weight.rows, columns);
  const Matrix above = trial.random(rows, columns);
  const Passes expected = normalized(norm, x, weight, bias, above);

  const Tensor input = trial.place(x);
  const Tensor gains = trial.place(weight);
  const Tensor y = trial.poisoned(rows, columns);
  normalize(trial.device(), norm, input, gains, trial.place(bias), y);
  trial.expect("y", y, expected.y);

  const Matrix old = trial.random(learned ? 0 : rows, columns);
  const Tensor below = learned ? trial.poisoned(rows, columns) : trial.place(old);
  const Tensor terms = trial.poisoned(learned ? rows : 0, columns);
  normalize_backward(trial.device(), norm, input, gains, trial.place(above), below, !learned,
                     terms);
  // The row of zeros has slopes in the hundreds.
  trial.expect("x gradient", below, finished(expected.x_gradient, old, {}, false), {.scale = 4});
  if (!learned) return;
  trial.expect("weight gradient", product(Matrix(1, rows, 1), trial.read(terms)),
               expected.weight_gradient, for_sum(rows));
}

void check_norms(Trial& trial) {
  for (const Size size : trial.sizes({{3, 37}, {2, 16}}, {{1, 1}, {531, 64}, {19, 1003}})) {
    check_norm(trial, size, Norm::layer, true);
    check_norm(trial, size, size.rows % 2 == 0 ? Norm::layer : Norm::unit_length, false);
  }
}

struct HeadShape {
  u32 heads, width, window;
  float spread = 1;  ///< Of the biases.
};

void check_attention(Trial& trial, const Lengths& lengths, HeadShape shape) {
  const Matrix positions = positions_in(lengths);
  const u64 rows = positions.rows;
  const u64 all = shape.heads * shape.width;
  trial.begin(fmt::format("{} rows, {} heads of {}, window {}", rows, shape.heads, shape.width,
                          shape.window),
              shape.width);
  const Matrix qkv = trial.random(rows, 3 * all);
  const Matrix bias = trial.random(shape.heads, shape.window, -shape.spread, shape.spread);
  const Matrix above = trial.random(rows, all);
  const Passes expected = attended(qkv, positions, bias, above);
  Tolerance tolerance = trial.for_product(1);
  tolerance.limit = std::min(tolerance.limit, 4e-3);  // No precision takes less than TF32.

  const AttentionTensors tensors{trial.place(qkv), trial.place(positions),
                                 trial.place_contiguous(bias), trial.poisoned(rows, all),
                                 trial.poisoned_contiguous(rows, shape.heads)};
  const Tensor scratch =
      trial.poisoned_contiguous(1, attention_scratch(rows, shape.heads, shape.window));
  trial.allow_writes(tensors.kept);
  trial.allow_writes(scratch);
  attend(trial.device(), tensors);
  trial.expect("y", tensors.y, expected.y, tolerance);

  const Tensor below = trial.poisoned(rows, 3 * all);
  const Tensor bias_gradient = trial.poisoned_contiguous(shape.heads, shape.window);
  attend_backward(trial.device(), tensors, trial.place(above), below, bias_gradient, scratch);
  tolerance.scale = shape.spread > 1 ? 8 : 2;
  trial.expect("qkv gradient", below, expected.x_gradient, tolerance);
  tolerance.scale = for_sum(rows * shape.width).scale;
  trial.expect("bias gradient", bias_gradient, expected.weight_gradient, tolerance);
}

void check_attention_shapes(Trial& trial) {
  check_attention(trial, {1, 3, 33}, {2, 7, 9});
  check_attention(trial, {5, 2}, {1, 48, 6});
  if (trial.small()) return;
  check_attention(trial, {1}, {1, 1, 1});
  check_attention(trial, random_lengths(trial, 70, 9), {2, 32, 50});
  // Past the window and the CPU's task, and with scores that overflow unless they are shifted.
  check_attention(trial, {40, 530, 3}, {1, 16, 70, 100});
}

void check_lstm(Trial& trial, const Lengths& lengths, u64 units, float spread = 1) {
  const Matrix positions = positions_in(lengths);
  const u64 rows = positions.rows;
  trial.begin(fmt::format("{} rows of {} units", rows, units), units);
  const Matrix gates = trial.random(rows, 4 * units, -spread, spread);
  const auto limit = static_cast<float>(2 / for_sum(units).scale);
  const Matrix weights = trial.random(units, 4 * units, -limit, limit);
  const Matrix above = trial.random(rows, units);
  const Passes expected = recurred(gates, positions, weights, above);

  const LstmTensors tensors{trial.place(gates),
                            trial.place(positions),
                            trial.place_contiguous(weights),
                            trial.poisoned(rows, units),
                            trial.poisoned_contiguous(rows, units),
                            trial.poisoned_contiguous(rows, units)};
  trial.allow_writes(tensors.cells);
  recur(trial.device(), tensors);
  trial.expect("y", tensors.y, expected.y);
  recur_backward(trial.device(), tensors, trial.place(above));
  const Matrix slopes = trial.read(tensors.gates);
  trial.expect("gates' gradient", slopes, expected.x_gradient);
  trial.expect("weight gradient", product(transposed(trial.read(tensors.previous)), slopes),
               expected.weight_gradient, for_sum(rows));
}

void check_lstm_shapes(Trial& trial) {
  check_lstm(trial, {1, 3, 2}, 7);
  check_lstm(trial, {3}, 16, 200);
  if (trial.small()) return;
  check_lstm(trial, random_lengths(trial, 45, 8), 32);
  check_lstm(trial, {2, 70, 1}, 5);
  check_lstm(trial, {3}, 260);
}

}  // namespace

void add_sequence_cases(Cases& cases) {
  cases.push_back({"normalize", check_norms});
  cases.push_back({"attention", check_attention_shapes});
  cases.push_back({"lstm", check_lstm_shapes});
}

}  // namespace weft::conformance
