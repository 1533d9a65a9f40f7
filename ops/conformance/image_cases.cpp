#include <fmt/core.h>

#include <cmath>
#include <limits>

#include "weft/ops/conformance/cases.h"
#include "weft/ops/image/convolution.h"
#include "weft/ops/image/max_pool.h"

namespace weft::conformance {
namespace {

void begin_images(Trial& trial, u64 images, ImageShape image, Window window, u32 outputs) {
  trial.begin(fmt::format("{} of {}x{}x{} to {} channels, window {}, stride {}, padding {}", images,
                          image.height, image.width, image.channels, outputs, window.size,
                          window.stride, window.padding),
              outputs);
}

/// Few distinct values, so that there are ties and zeros.
Matrix coarse(Trial& trial, u64 rows, u64 columns) {
  Matrix values = trial.random(rows, columns);
  for (double& value : values.values) value = std::round(2 * value);
  return values;
}

enum class Extras { none, all, no_input_gradient };

void check_convolution(Trial& trial, u64 images, const Convolution& shape, Extras extras) {
  begin_images(trial, images, shape.input, shape.window, shape.filters);
  const bool all = extras == Extras::all;
  const u64 channels = shape.input.channels;
  const u64 windows = images * shape.output().pixels();
  const Matrix x = trial.random(images, shape.input.size());
  const Matrix w = trial.random(shape.weight_rows(), shape.filters);
  const Matrix b = trial.random(all ? 1 : 0, shape.filters);
  const Matrix dy = trial.random(windows, shape.filters);
  const Matrix old = trial.random(all ? images : 0, x.columns);
  const Matrix mask = coarse(trial, all ? images : 0, x.columns);

  Matrix patches(windows, w.rows);
  Matrix dx(images, x.columns);
  const Matrix patch_gradients = product(dy, transposed(w));
  for_each_tap(images, shape.input, shape.window, [&](u64 position, u64 tap, u64 pixel) {
    for (u64 c = 0; c < channels; ++c) {
      patches(position, tap * channels + c) = x.values[pixel * channels + c];
      dx.values[pixel * channels + c] += patch_gradients(position, tap * channels + c);
    }
  });

  const Tensor input = trial.place_contiguous(x);
  const Tensor weights = trial.place_contiguous(w);
  const Tensor y = trial.poisoned_contiguous(images, shape.output().size());
  const Tensor scratch = trial.poisoned(1, convolution_scratch(shape, images));
  trial.allow_writes(scratch);
  convolve(trial.device(), shape, input, weights, trial.place(b), all, y, scratch);
  trial.expect("y", y, finished(product(patches, w), {}, b, all), trial.for_product(w.rows));

  ConvolutionGradients gradients{.weights = trial.poisoned_contiguous(w.rows, w.columns),
                                 .bias = trial.poisoned(1, shape.filters),
                                 .input = trial.place_contiguous(old),
                                 .accumulate = all,
                                 .mask = trial.place_contiguous(mask)};
  if (extras == Extras::none) gradients.input = trial.poisoned_contiguous(images, x.columns);
  convolve_backward(trial.device(), shape, input, weights,
                    trial.place_contiguous(dy).view(0, images, y.columns()), gradients, scratch);
  trial.expect("dw", gradients.weights, product(transposed(patches), dy),
               trial.for_product(windows));
  trial.expect("db", gradients.bias, product(Matrix(1, windows, 1), dy), for_sum(windows));
  if (!gradients.input) return;
  trial.expect("dx", gradients.input, finished(dx, old, {}, false, mask),
               trial.for_product(w.rows / channels * shape.filters));
}

void check_odd_convolutions(Trial& trial) {
  check_convolution(trial, 1, {{1, 1, 1}, {1}, 1}, Extras::none);
  check_convolution(trial, 2, {{5, 4, 5}, {3, 2, 1}, 3}, Extras::all);
  check_convolution(trial, 2, {{4, 7, 2}, {2, 3}, 5}, Extras::none);
  check_convolution(trial, 1, {{3, 4, 4}, {2, 1, 1}, 16}, Extras::all);
  if (trial.small()) return;
  check_convolution(trial, 5, {{28, 28, 1}, {3}, 32}, Extras::no_input_gradient);
  check_convolution(trial, 3, {{23, 31, 3}, {7, 2, 3}, 19}, Extras::all);
  check_convolution(trial, 7, {{9, 8, 37}, {1}, 70}, Extras::none);
  check_convolution(trial, 2, {{2, 3, 6}, {5, 1, 4}, 7}, Extras::all);
  // More patches than a processor makes at once, and more images than the host has chunks for.
  check_convolution(trial, 67, {{33, 32, 4}, {2, 1, 1}, 2}, Extras::all);
}

/// Those that the host computes by Winograd's method, at sizes that cut its tiles and blocks.
void check_3x3_convolutions(Trial& trial) {
  check_convolution(trial, 1, {{4, 5, 16}, {3, 1, 1}, 16}, Extras::all);
  if (trial.small()) return;
  check_convolution(trial, 3, {{26, 26, 16}, {3}, 32}, Extras::none);
  check_convolution(trial, 5, {{13, 18, 48}, {3, 1, 1}, 16}, Extras::all);
  check_convolution(trial, 2, {{5, 7, 80}, {3, 1, 2}, 96}, Extras::no_input_gradient);
}

void check_max_pool(Trial& trial, u64 images, const MaxPool& shape, bool extras) {
  const u64 channels = shape.input.channels;
  begin_images(trial, images, shape.input, shape.window, shape.input.channels);
  const Matrix x = coarse(trial, images, shape.input.size());
  const Matrix dy = trial.random(images, shape.output().size());
  Matrix y(images, dy.columns, -std::numeric_limits<double>::infinity());
  Matrix choices(images, dy.columns);
  std::vector<u64> sources(y.values.size());
  for_each_tap(images, shape.input, shape.window, [&](u64 position, u64 tap, u64 pixel) {
    for (u64 to = position * channels, from = pixel * channels; to < (position + 1) * channels;
         ++to, ++from) {
      if (x.values[from] <= y.values[to]) continue;
      y.values[to] = x.values[from];
      choices.values[to] = static_cast<double>(tap);
      sources[to] = from;
    }
  });
  const Tensor pooled = trial.poisoned_contiguous(images, y.columns);
  const Tensor chosen = trial.poisoned_contiguous(images, y.columns);
  max_pool(trial.device(), shape, trial.place_contiguous(x), pooled, chosen);
  trial.expect("y", pooled, y, kExact);
  trial.expect("choices", chosen, choices, kExact);

  Matrix dx = extras ? trial.random(images, x.columns) : Matrix(images, x.columns);
  const Tensor below =
      extras ? trial.place_contiguous(dx) : trial.poisoned_contiguous(images, x.columns);
  for (u64 i = 0; i < sources.size(); ++i) {
    if (!extras || y.values[i] > 0) dx.values[sources[i]] += dy.values[i];
  }
  max_pool_backward(trial.device(), shape, chosen, trial.place_contiguous(dy),
                    extras ? pooled : Tensor(), below, extras);
  trial.expect("dx", below, dx);
}

void check_max_pools(Trial& trial) {
  for (const bool extras : {false, true}) {
    check_max_pool(trial, 2, {{5, 4, 5}}, extras);
    check_max_pool(trial, 2, {{4, 5, 2}, {3, 2, 1}}, extras);
    if (trial.small()) continue;
    check_max_pool(trial, 3, {{24, 24, 64}}, extras);
    check_max_pool(trial, 9, {{11, 13, 31}, {3, 1, 2}}, extras);
    check_max_pool(trial, 2, {{9, 10, 1}, {2, 4}}, extras);
  }
  trial.begin("a NaN", 1);
  Matrix x = trial.random(1, 4);
  x(0, 1) = std::numeric_limits<double>::quiet_NaN();
  const Tensor y = trial.place(Matrix(1, 1));
  const Tensor choice = trial.poisoned(1, 1);
  max_pool(trial.device(), {{2, 2, 1}}, trial.place(x), y, choice);
  trial.expect_that(std::isnan(trial.read(y)(0, 0)), "it was lost");
  trial.expect("choice", choice, Matrix(1, 1, 1), kExact);
}

}  // namespace

void add_image_cases(Cases& cases) {
  cases.push_back({"convolution at odd sizes", check_odd_convolutions});
  cases.push_back({"convolution of 3x3", check_3x3_convolutions});
  cases.push_back({"max pool", check_max_pools});
}

}  // namespace weft::conformance
