#include <fmt/core.h>

#include "weft/ops/conformance/cases.h"
#include "weft/ops/interaction/interaction.h"

namespace weft::conformance {
namespace {

struct PairSize {
  u32 rows, vectors, width;
};

/// Both interactions add each product x_a[d] · x_b[d] to one column of y, and differ in which.
void check_pairs(Trial& trial, PairSize size, bool dots) {
  const auto [rows, vectors, width] = size;
  trial.begin(fmt::format("{} rows of {}x{}", rows, vectors, width), width);
  const u64 columns = dots ? vectors * (vectors - 1) / 2 : width;
  const Matrix x = trial.random(rows, vectors * width);
  const Matrix y_gradient = trial.random(rows, columns);
  Matrix y(rows, columns);
  Matrix x_gradient(rows, x.columns);
  for (u64 i = 0; i < rows; ++i) {
    for (u64 a = 0; a < vectors; ++a) {
      for (u64 b = 0; b < a; ++b) {
        for (u64 d = 0; d < width; ++d) {
          const u64 column = dots ? a * (a - 1) / 2 + b : d;
          y(i, column) += x(i, a * width + d) * x(i, b * width + d);
          x_gradient(i, a * width + d) += y_gradient(i, column) * x(i, b * width + d);
          x_gradient(i, b * width + d) += y_gradient(i, column) * x(i, a * width + d);
        }
      }
    }
  }

  const Tensor input = trial.place(x);
  const Tensor output = trial.poisoned(rows, columns);
  (dots ? pair_dots : pair_products)(trial.device(), input, width, output);
  trial.expect("y", output, y, dots ? trial.for_product(width) : for_sum(vectors * vectors));
  for (const bool accumulate : {false, true}) {
    const Matrix old = trial.random(accumulate ? rows : 0, x.columns);
    const Tensor result = accumulate ? trial.place(old) : trial.poisoned(rows, x.columns);
    (dots ? pair_dots_backward : pair_products_backward)(
        trial.device(), input, width, trial.place(y_gradient), result, accumulate);
    trial.expect("x gradient", result, finished(x_gradient, old, {}, false),
                 dots ? trial.for_product(vectors) : for_sum(vectors));
  }
}

void check_pair_sizes(Trial& trial, bool dots) {
  for (const PairSize size : {PairSize{3, 1, 5}, {1, 2, 1}, {5, 6, 7}, {2, 9, 16}}) {
    check_pairs(trial, size, dots);
  }
  if (trial.small()) return;
  for (const PairSize size : {PairSize{301, 27, 64}, {67, 8, 50}, {3, 203, 10}}) {
    check_pairs(trial, size, dots);
  }
}

}  // namespace

void add_interaction_cases(Cases& cases) {
  cases.push_back({"pair products", [](Trial& trial) { check_pair_sizes(trial, false); }});
  cases.push_back({"pair dots", [](Trial& trial) { check_pair_sizes(trial, true); }});
}

}  // namespace weft::conformance
