#include <algorithm>
#include <cmath>

#include "weft/ops/conformance/cases.h"
#include "weft/ops/conformance/queues.h"
#include "weft/ops/elementwise/elementwise.h"

namespace weft::conformance {
namespace {

void check_scale_add(Trial& trial, OpQueue& queue, u64 rows, u64 columns) {
  const Matrix x = trial.random(rows, columns);
  const Tensor input = trial.place(x);
  const Tensor y = trial.poisoned(rows, columns);
  const auto times = [&](double factor) {
    return tabulate(rows, columns, [&](u64 i, u64 j) { return factor * x(i, j); });
  };
  queue.scale_add(1.5F, input, 0, y);
  queue.flush();
  trial.expect("a x", y, times(1.5));
  queue.scale_add(-2, input, 0.5F, y);
  queue.flush();
  trial.expect("a x + b y", y, times(-1.25));
  queue.scale_add(1, y, 3, y);
  queue.flush();
  trial.expect("in place", y, times(-5));
}

void check_multiply_add(Trial& trial, OpQueue& queue, u64 rows, u64 columns) {
  const Matrix a = trial.random(rows, columns);
  const Matrix b = trial.random(rows, columns);
  const Matrix c = trial.random(rows, columns);
  const Tensor left = trial.place(a);
  const Tensor y = trial.poisoned(rows, columns);
  queue.multiply_add(left, trial.place(b), {}, y);
  queue.flush();
  trial.expect("a b", y, tabulate(rows, columns, [&](u64 i, u64 j) { return a(i, j) * b(i, j); }));
  queue.multiply_add(left, y, trial.place(c), y);
  queue.flush();
  trial.expect("in place", y, tabulate(rows, columns, [&](u64 i, u64 j) {
                 return a(i, j) * a(i, j) * b(i, j) + c(i, j);
               }));
}

void check_relu_backward(Trial& trial, OpQueue& queue, u64 rows, u64 columns) {
  Matrix output = trial.random(rows, columns);
  for (double& value : output.values) value = std::round(2 * value);
  const Matrix before = trial.random(rows, columns);
  const Tensor gradient = trial.place(before);
  queue.relu_backward(trial.place(output), gradient);
  queue.flush();
  trial.expect("gradient", gradient, finished(before, {}, {}, false, output), kExact);
}

void check_dropout(Trial& trial, OpQueue& queue, u64 rows, u64 columns) {
  constexpr u32 kSeed = 0xfeedbeef;
  constexpr DropoutControl kControl{.step = 77, .first_sample = 1000};
  const Matrix x = trial.random(rows, columns);
  for (const float rate : {0.0F, 0.3F}) {
    const Tensor input = trial.place(x);
    const bool in_place = rate > 0 && rows % 2 == 0;
    const Tensor y = in_place ? input : trial.poisoned(rows, columns);
    const Tensor control = trial.place_control(kControl);
    if (in_place) {
      queue.dropout(y, rate, kSeed, control);
      queue.flush();
    } else {
      dropout(trial.device(), input, y, rate, kSeed, control);
    }
    trial.expect("y", y, tabulate(rows, columns, [&](u64 i, u64 j) {
                   const u32 key = dropout_row_key(kSeed, kControl, i) + j * kDropoutColumnGap;
                   return mix32(key) >> 8 >= dropout_threshold(rate) ? x(i, j) / (1.0 - rate) : 0;
                 }));
  }
}

void check_piecewise_linear(Trial& trial, OpQueue& queue, u64 rows, u64 columns) {
  const u64 pieces = rows > 100 ? 3 : 1 + (rows * columns) % 19;
  const Matrix x = trial.random(rows, columns, -1.25F, 1.25F);
  const Tensor y = trial.poisoned(rows, columns * pieces);
  queue.piecewise_linear(trial.place(x), y);
  queue.flush();
  trial.expect("y", y, tabulate(rows, columns * pieces, [&](u64 i, u64 j) {
                 const double spread = (x(i, j / pieces) + 1) / 2 * pieces;
                 return std::clamp(spread - j % pieces, 0.0, 1.0) - 0.5;
               }));
}

Case at_elementwise_sizes(std::string name, void (*check)(Trial&, OpQueue&, u64, u64)) {
  return {std::move(name), [check](Trial& trial) {
            for (const Size size :
                 trial.sizes({{1, 1}, {6, 19}, {3, 6}}, {{32, 64}, {1, 70001}, {517, 131}})) {
              on_each_queue(trial, size.rows, [&](OpQueue& queue) {
                trial.begin(size);
                check(trial, queue, size.rows, size.columns);
              });
            }
          }};
}

}  // namespace

void add_elementwise_cases(Cases& cases) {
  cases.push_back(at_elementwise_sizes("scale add", check_scale_add));
  cases.push_back(at_elementwise_sizes("multiply add", check_multiply_add));
  cases.push_back(at_elementwise_sizes("relu backward", check_relu_backward));
  cases.push_back(at_elementwise_sizes("dropout", check_dropout));
  cases.push_back(at_elementwise_sizes("piecewise linear", check_piecewise_linear));
}

}  // namespace weft::conformance
