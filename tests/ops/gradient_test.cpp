#include <cmath>

#include "weft/ops/conformance/embedding_rig.h"
#include "weft/ops/dense/dense.h"
#include "weft/ops/elementwise/elementwise.h"
#include "weft/ops/image/convolution.h"
#include "weft/ops/image/max_pool.h"
#include "weft/ops/interaction/interaction.h"
#include "weft/ops/loss/loss.h"
#include "weft/tests/backends.h"

// Each backward op against central differences of the device's own forward op.
namespace weft::test {
namespace {

using conformance::Matrix;
using conformance::Trial;

void on_each_trial(const std::function<void(Trial&)>& check) {
  on_each_backend([&](Device& device) {
    Trial trial(device, "gradient", true);
    check(trial);
    INFO(trial.result().detail);
    CHECK(trial.result().passed);
  });
}

/// The objective whose gradient with respect to `y` is `weights`.
double weighted_sum(Trial& trial, const Tensor& y, const Matrix& weights) {
  const Matrix values = trial.read(y);
  double sum = 0;
  for (u64 i = 0; i < values.values.size(); ++i) sum += values.values[i] * weights.values[i];
  return sum;
}

void expect_slopes(Trial& trial, std::string_view what, const Tensor& x, const Matrix& gradient,
                   const std::function<double()>& objective) {
  constexpr float kNudge = 1.0F / 128;
  const Matrix centre = trial.read(x);
  const Matrix slopes = conformance::tabulate(x.rows(), x.columns(), [&](u64 i, u64 j) {
    const auto with = [&](double change) {
      fill(trial.device(), x.slice_rows(i, 1).slice_columns(j, 1), centre(i, j) + change);
      return objective();
    };
    const double rise = with(kNudge) - with(-kNudge);
    with(0);
    return rise / (2 * kNudge);
  });
  CHECK(conformance::sum_of_squares(slopes) > 0.01);
  trial.expect(what, gradient, slopes, {.limit = 2e-3});
}

/// Checks the row gradients of every table, which must each be one part.
void expect_table_slopes(Trial& trial, conformance::EmbeddingRig& rig, u64 samples,
                         const std::function<double()>& objective) {
  for (const Tables::Part& part : rig.tables().parts()) {
    const Matrix any(samples, rig.embedding().width());
    const std::vector<u64> used = rig.gradient(part.table, any).used_rows;
    const Matrix sums = trial.read(rig.embedding().row_gradients(part.table));
    Matrix gradient(part.values.rows(), part.values.columns());
    for (u64 slot = 0; slot < used.size(); ++slot) {
      for (u64 j = 0; j < gradient.columns; ++j) gradient(used[slot], j) = sums(slot, j);
    }
    expect_slopes(trial, "table gradient", part.values, gradient, objective);
  }
}

}  // namespace

TEST_CASE("a dense layer's gradients match finite differences") {
  on_each_trial([](Trial& trial) {
    Device& device = trial.device();
    const Tensor x = trial.place(trial.random(4, 3));
    const Tensor w = trial.place(trial.random(3, 5, -0.25F, 0.25F));
    // The biases keep every unit away from ReLU's kink, on one side or the other.
    const Tensor bias =
        trial.place(conformance::tabulate(1, 5, [](u64, u64 j) { return j % 2 ? -1 : 1; }));
    const Tensor y = trial.poisoned(4, 5);
    const Matrix dy = trial.random(4, 5);
    const auto objective = [&] {
      matmul(device, x, w, y, {.bias = bias, .relu = true});
      return weighted_sum(trial, y, dy);
    };
    objective();
    const Tensor masked = trial.place(dy);
    const Tensor dx = trial.poisoned(4, 3);
    const Tensor dw = trial.poisoned(3, 5);
    const Tensor db = trial.poisoned(1, 5);
    relu_backward(device, y, masked);
    matmul(device, masked, w, dx, {.transpose_b = true});
    matmul(device, x, masked, dw, {.transpose_a = true});
    column_sums(device, masked, db, trial.poisoned(1, column_sums_scratch(4, 5)));
    expect_slopes(trial, "dx", x, trial.read(dx), objective);
    expect_slopes(trial, "dw", w, trial.read(dw), objective);
    expect_slopes(trial, "db", bias, trial.read(db), objective);
  });
}

TEST_CASE("a convolution's gradients match finite differences") {
  on_each_trial([](Trial& trial) {
    const Convolution shape{{4, 5, 2}, {3, 2, 1}, 3};
    const Tensor x = trial.place_contiguous(trial.random(2, shape.input.size()));
    const Tensor w = trial.place_contiguous(trial.random(shape.weight_rows(), 3));
    const Tensor bias = trial.place(trial.random(1, 3));
    const Matrix dy = trial.random(2, shape.output().size());
    const Tensor y = trial.poisoned_contiguous(dy.rows, dy.columns);
    const Tensor scratch = trial.poisoned(1, convolution_scratch(shape, 2));
    const ConvolutionGradients gradients{trial.poisoned_contiguous(w.rows(), 3),
                                         trial.poisoned(1, 3),
                                         trial.poisoned_contiguous(2, x.columns())};
    convolve_backward(trial.device(), shape, x, w, trial.place_contiguous(dy), gradients, scratch);
    const auto objective = [&] {
      convolve(trial.device(), shape, x, w, bias, false, y, scratch);
      return weighted_sum(trial, y, dy);
    };
    expect_slopes(trial, "dx", x, trial.read(gradients.input), objective);
    expect_slopes(trial, "dw", w, trial.read(gradients.weights), objective);
    expect_slopes(trial, "db", bias, trial.read(gradients.bias), objective);
  });
}

TEST_CASE("the host sums a 3x3 convolution's gradients over more images than it has chunks") {
  const auto device = open_device("cpu");
  Trial trial(*device, "chunks", true);
  const Convolution shape{{32, 32, 16}, {3, 1, 1}, 16};
  const Tensor x = trial.place(trial.random(1, shape.input.size()));
  const Tensor dy = trial.place(trial.random(1, shape.output().size()));
  const auto mean_gradient = [&](u64 copies) {
    const Tensor xs = make_tensor(*device, copies, x.columns());
    const Tensor dys = make_tensor(*device, copies, dy.columns());
    for (u64 i = 0; i < copies; ++i) {
      copy(*device, x, xs.slice_rows(i, 1));
      scale_add(*device, 1.0F / static_cast<float>(copies), dy, 0, dys.slice_rows(i, 1));
    }
    const Tensor both = trial.poisoned_contiguous(shape.weight_rows() + 1, shape.filters);
    convolve_backward(*device, shape, xs, zeros(*device, shape.weight_rows(), shape.filters), dys,
                      {both.slice_rows(1, shape.weight_rows()), both.slice_rows(0, 1)},
                      make_tensor(*device, 1, convolution_scratch(shape, copies)));
    return trial.read(both);
  };
  trial.expect("gradient", mean_gradient(131), mean_gradient(1), conformance::for_sum(1024));
  CHECK_MESSAGE(trial.result().passed, trial.result().detail);
}

TEST_CASE("max-pooling's gradient matches finite differences") {
  on_each_trial([](Trial& trial) {
    const MaxPool shape{{4, 5, 2}, {3, 2, 1}};
    // No two values are so near that a nudge changes the winner.
    const Tensor x = trial.place(conformance::tabulate(
        1, shape.input.size(), [](u64, u64 j) { return static_cast<double>(j * 17 % 41) / 16; }));
    const Matrix dy = trial.random(1, shape.output().size());
    const Tensor y = trial.poisoned(1, dy.columns);
    const Tensor choices = trial.poisoned(1, dy.columns);
    const Tensor dx = trial.poisoned(1, x.columns());
    const auto objective = [&] {
      max_pool(trial.device(), shape, x, y, choices);
      return weighted_sum(trial, y, dy);
    };
    objective();
    max_pool_backward(trial.device(), shape, choices, trial.place(dy), {}, dx, false);
    expect_slopes(trial, "dx", x, trial.read(dx), objective);
  });
}

TEST_CASE("dropout's gradient matches finite differences") {
  on_each_trial([](Trial& trial) {
    const Tensor x = trial.place(trial.random(3, 7));
    const Tensor y = trial.poisoned(3, 7);
    const Tensor control = trial.place_control(DropoutControl{5, 9});
    const Matrix dy = trial.random(3, 7);
    const Tensor dx = trial.place(dy);
    dropout(trial.device(), dx, dx, 0.4F, 1, control);
    expect_slopes(trial, "dx", x, trial.read(dx), [&] {
      dropout(trial.device(), x, y, 0.4F, 1, control);
      return weighted_sum(trial, y, dy);
    });
  });
}

TEST_CASE("the interactions' gradients match finite differences") {
  on_each_trial([](Trial& trial) {
    for (const bool dots : {false, true}) {
      const Tensor x = trial.place(trial.random(2, 5 * 3));
      const Matrix dy = trial.random(2, dots ? 10 : 3);
      const Tensor y = trial.poisoned(dy.rows, dy.columns);
      const Tensor dx = trial.poisoned(x.rows(), x.columns());
      (dots ? pair_dots_backward : pair_products_backward)(trial.device(), x, 3, trial.place(dy),
                                                           dx, false);
      expect_slopes(trial, "dx", x, trial.read(dx), [&] {
        (dots ? pair_dots : pair_products)(trial.device(), x, 3, y);
        return weighted_sum(trial, y, dy);
      });
    }
  });
}

TEST_CASE("the losses' gradients match finite differences") {
  on_each_trial([](Trial& trial) {
    for (const LossKind kind : {LossKind::logistic, LossKind::softmax, LossKind::squared}) {
      const Tensor outputs = trial.place(trial.random(5, kind == LossKind::softmax ? 3 : 1));
      const Tensor targets =
          trial.place_contiguous(conformance::tabulate(5, 1, [](u64 i, u64) { return i % 2; }));
      const Tensor weights = trial.place_contiguous(trial.random(5, 1, 0.5F, 2));
      const Tensor control = trial.place_control(LossControl{});
      const Tensor gradient = trial.poisoned(outputs.rows(), outputs.columns());
      const Tensor history = trial.poisoned(1, 1);
      const auto objective = [&] {
        loss(trial.device(), kind, outputs, targets, weights, control, gradient, history);
        return trial.read(history)(0, 0);
      };
      objective();
      expect_slopes(trial, "gradient", outputs, trial.read(gradient), objective);
    }
  });
}

TEST_CASE("a lookup's gradients match finite differences") {
  on_each_trial([](Trial& trial) {
    for (const Combine combine : {Combine::concatenate, Combine::add}) {
      const conformance::Scenario scenario{
          .tables = {{7, 3}, {2, 3}},
          .fields = {{0, Pooling::mean}, {1, Pooling::sum}, {0, Pooling::none}},
          .samples = 4,
          .options = {.combine = combine}};
      conformance::EmbeddingRig rig(trial, scenario);
      rig.draw(conformance::Draw::hot);
      const Matrix dy = trial.random(4, rig.embedding().width());
      const Tensor y = trial.poisoned(dy.rows, dy.columns);
      rig.embedding().sum_gradients(trial.place(dy));
      expect_table_slopes(trial, rig, 4, [&] {
        rig.embedding().lookup(y);
        return weighted_sum(trial, y, dy);
      });
    }
  });
}

TEST_CASE("a projection's gradients match finite differences") {
  on_each_trial([](Trial& trial) {
    const conformance::Scenario scenario{.tables = {{7, 3}, {2, 2}},
                                         .fields = {{1, Pooling::none}, {0, Pooling::mean}},
                                         .samples = 5,
                                         .options = {.projected_width = 3}};
    conformance::EmbeddingRig rig(trial, scenario);
    rig.draw(conformance::Draw::hot);
    const Tensor w = trial.place_contiguous(trial.random(5, 3));
    const Tensor dw = trial.poisoned_contiguous(5, 3);
    const Matrix dy = trial.random(5, 3);
    const Tensor y = trial.poisoned(5, 3);
    const auto objective = [&] {
      rig.embedding().project(w, {}, false, false, y);
      return weighted_sum(trial, y, dy);
    };
    objective();
    rig.embedding().project_backward(trial.place(dy), w, dw);
    expect_table_slopes(trial, rig, 5, objective);
    expect_slopes(trial, "dw", w, trial.read(dw), objective);
  });
}

}  // namespace weft::test
