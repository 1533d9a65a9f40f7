#include <cmath>

#include "weft/ops/conformance/cases.h"

namespace weft::conformance {
namespace {

/// Three steps from empty state, the later ones replayed from a recording.
void check_dense_update(Trial& trial, OptimizerKind kind, Size size) {
  trial.begin(size);
  const UpdateRule rule = telling_rule(kind);
  const UpdateRule reference_rule =
      telling_rule(kind == OptimizerKind::rowwise_adagrad ? OptimizerKind::adagrad : kind);
  const auto [rows, columns] = size;
  Learner learner{trial.random(rows, columns), Matrix(state_count(kind) > 0 ? rows : 0, columns),
                  Matrix(state_count(kind) > 1 ? rows : 0, columns)};
  const Tensor weights = trial.place_contiguous(learner.weights);
  const Tensor first = trial.place_contiguous(learner.first);
  const Tensor second = trial.place_contiguous(learner.second);
  const Tensor gradient = trial.poisoned_contiguous(rows, columns);
  const Tensor control = trial.place_control(UpdateControl{});
  const auto step = [&] {
    update_dense(trial.device(), rule, control, gradient, weights, first, second);
  };
  const std::function<void()> recorded = trial.device().record(step);

  for (u32 round = 0; round < 3; ++round) {
    Matrix values = trial.random(rows, columns);
    // FTRL must leave a weight alone until it has had a gradient.
    if (round == 0) values(0, 0) = 0;
    const UpdateControl settings = telling_control(round);
    trial.set(gradient, values);
    trial.set_words(control, &settings);
    round == 0 ? step() : recorded();
    for (u64 i = 0; i < rows; ++i) update_row(reference_rule, settings, values, i, learner);
    trial.expect("weights", weights, learner.weights);
    trial.expect("first state", first, learner.first);
    trial.expect("second state", second, learner.second);
  }
}

void check_square_sums(Trial& trial) {
  for (const Size size : trial.sizes({{7, 151}}, {{1, 1}, {256, 64}, {1001, 701}})) {
    trial.begin(size);
    const Matrix x = trial.random(size.rows, size.columns);
    const Tensor partials = trial.poisoned(1, kNormPartials);
    square_sums(trial.device(), trial.place_contiguous(x), partials);
    trial.expect("sum", Matrix(1, 1, sum_of(trial.read(partials))),
                 Matrix(1, 1, sum_of_squares(x)));
  }
}

void check_clipping(Trial& trial) {
  constexpr double kScale = 0.5;
  for (const float max_norm : {3.0F, 100.0F}) {
    trial.begin(Size{7, kNormPartials});
    const Matrix partials = trial.random(7, kNormPartials, 0, 2);
    Matrix controls = trial.random(7, 4);
    for (u64 i = 0; i < controls.rows; ++i) controls(i, 1) = kScale;
    const Tensor placed = trial.place(controls);
    clip_gradients(trial.device(), trial.place_contiguous(partials), max_norm, placed);
    const double scale = std::min(kScale, max_norm / std::sqrt(sum_of(partials)));
    for (u64 i = 0; i < controls.rows; ++i) controls(i, 1) = scale;
    trial.expect("controls", placed, controls, {.scale = 0.1});
  }
}

}  // namespace

void add_optimizer_cases(Cases& cases) {
  for (const NamedOptimizer optimizer : kOptimizers) {
    cases.push_back(
        {"dense " + std::string(optimizer.name), [optimizer](Trial& trial) {
           for (const Size size : trial.sizes({{1, 1}, {5, 7}}, {{16, 64}, {202, 253}})) {
             check_dense_update(trial, optimizer.kind, size);
           }
         }});
  }
  cases.push_back({"square sums", check_square_sums});
  cases.push_back({"gradient clipping", check_clipping});
}

}  // namespace weft::conformance
