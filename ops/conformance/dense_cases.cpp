#include <fmt/core.h>

#include <cmath>

#include "weft/ops/conformance/cases.h"
#include "weft/ops/conformance/queues.h"
#include "weft/ops/dense/portable_matmul.h"

namespace weft::conformance {
namespace {

struct ProductSize {
  u64 m, n, k;
};

enum FinishBits : u32 { kAccumulate = 1, kBias = 2, kRelu = 4, kMask = 8 };

using Multiply =
    FunctionRef<void(Device&, const Tensor&, const Tensor&, const Tensor&, const MatmulOptions&)>;

void check_matmul(Trial& trial, ProductSize size, u32 transposes, u32 finish,
                  Multiply multiply = &matmul, std::optional<Precision> rounding = {}) {
  const auto [m, n, k] = size;
  MatmulOptions options{.transpose_a = (transposes & 1) != 0,
                        .transpose_b = (transposes & 2) != 0,
                        .accumulate = (finish & kAccumulate) != 0,
                        .relu = (finish & kRelu) != 0};
  trial.begin(fmt::format("{}x{}x{} {}{}, finish {}", m, n, k, options.transpose_a ? 'T' : 'N',
                          options.transpose_b ? 'T' : 'N', finish),
              n);
  const Matrix a = trial.random(m, k);
  const Matrix b = trial.random(k, n);
  const Matrix old = trial.random(options.accumulate ? m : 0, n);
  const Matrix bias = trial.random((finish & kBias) != 0 ? 1 : 0, n);
  Matrix mask = trial.random((finish & kMask) != 0 ? m : 0, n);
  for (double& value : mask.values) value = std::round(2 * value);
  options.bias = trial.place(bias);
  options.mask = trial.place(mask);
  const Tensor left = trial.place(options.transpose_a ? transposed(a) : a);
  const Tensor right = trial.place(options.transpose_b ? transposed(b) : b);
  const Tensor c = options.accumulate ? trial.place(old) : trial.poisoned(m, n);
  multiply(trial.device(), left, right, c, options);
  const auto factor = [&](Matrix x) {
    for (double& value : x.values) value = rounded(value, rounding.value_or(Precision::fp32));
    return x;
  };
  trial.expect("c", c, finished(product(factor(a), factor(b)), old, bias, options.relu, mask),
               rounding ? for_sum(k) : trial.for_product(k));
}

/// Each size with each pair of transposes, and another finish each time.
void check_matmuls(Trial& trial, std::initializer_list<ProductSize> sizes,
                   Multiply multiply = &matmul) {
  u32 finish = 0;
  for (const ProductSize size : sizes) {
    for (u32 transposes = 0; transposes < 4; ++transposes) {
      check_matmul(trial, size, transposes, finish, multiply);
      finish = (finish + 7) % 16;
    }
  }
}

void check_odd_matmuls(Trial& trial) {
  if (trial.small()) return check_matmuls(trial, {{1, 1, 1}, {7, 5, 3}, {19, 67, 21}});
  check_matmuls(trial,
                {{1, 1, 1}, {7, 5, 3}, {19, 67, 21}, {67, 35, 131}, {32, 64, 48}, {5, 50, 9}});
}

void check_thin_matmuls(Trial& trial) {
  if (trial.small()) return check_matmuls(trial, {{37, 1, 22}, {18, 21, 1}, {3, 2, 301}});
  check_matmuls(
      trial,
      {{1031, 1, 129}, {1031, 129, 1}, {1, 257, 401}, {129, 1, 4099}, {14, 33, 5003}, {2, 3, 7}});
}

void check_large_matmuls(Trial& trial) {
  if (trial.small()) return check_matmul(trial, {65, 32, 16}, 0, kBias | kRelu);
  check_matmuls(trial, {{515, 261, 403}, {512, 256, 128}, {51, 131, 2053}});
  // Vendor libraries switch kernels, and start to need scratch, at about this size.
  check_matmul(trial, {1030, 770, 600}, 1, kAccumulate);
}

void check_matmul_finishes(Trial& trial) {
  for (u32 finish = 0; finish < 16; ++finish) {
    check_matmul(trial, {5, 7, 6}, 0, finish);
    if (!trial.small()) check_matmul(trial, {70, 45, 300}, 2, finish);
  }
}

/// A device with a library would not otherwise run these kernels here.
void check_portable_matmuls(Trial& trial) {
  const auto portable = [](auto&&... arguments) { portable_matmul(arguments...); };
  check_matmuls(trial, {{7, 5, 3}, {19, 18, 21}, {6, 16, 12}}, portable);
  if (trial.small()) return;
  check_matmuls(trial, {{67, 35, 131}, {72, 64, 48}, {14, 33, 1003}, {70, 130, 22}}, portable);
  for (u32 finish = 0; finish < 16; ++finish) {
    for (const u64 n : {16, 18, 19}) {
      for (const u64 m : {9, 27}) check_matmul(trial, {m, n, 24}, finish % 4, finish, portable);
    }
  }
}

/// Every device has a form of the tile product for each precision, and rounds its factors alike.
void check_tiled_matmuls(Trial& trial) {
  using enum Precision;
  u32 turn = 0;
  for (const Precision precision : {fp32, tf32, fp16, bf16}) {
    for (Tiling tiling : {Tiling{0, 0}, {1, 0}, {0, 1}, {1, 1}, {2, 0}, {0, 2}}) {
      tiling.precision = precision;
      const auto tiled = [&](auto&&... arguments) { portable_matmul(arguments..., tiling); };
      const u64 m = tiling.rows();
      const u64 n = tiling.columns();
      if (++turn % 5 == 1 || !trial.small())
        check_matmul(trial, {m - 13, n - 7, 37}, turn % 4, turn % 16, tiled, precision);
      if (!trial.small())
        check_matmul(trial, {m + 4, n + 16, 148}, (turn + 1) % 4, 0, tiled, precision);
    }
    // Aligned factors of a single tile are not staged.
    const auto single = [&](auto&&... arguments) {
      portable_matmul(arguments..., Tiling{.precision = precision});
    };
    for (u32 transposes = 0; transposes < 3 && (precision == fp32 || !trial.small()); ++transposes)
      check_matmul(trial, {trial.small() ? 8U : 36U, 48, 144}, transposes, 5 * transposes, single,
                   precision);
  }
}

void check_queued_matmul(Trial& trial, ProductSize size, u32 finish) {
  on_each_queue(trial, size.m, [&](OpQueue& queue) {
    finish = (finish + 15) % 16;
    check_matmul(trial, {size.m, size.n, size.k > 0 ? size.k : 3 + 9 * finish}, finish & 2, finish,
                 [&](Device&, const auto&... arguments) {
                   queue.matmul(arguments...);
                   queue.flush();
                 });
  });
}

/// A depth of 0 stands for another one with each queue.
void check_queued_matmuls(Trial& trial) {
  u32 finish = 0;
  for (const ProductSize size : {ProductSize{3, 7, 0}, {5, 3, 40}, {6, 9, 2}, {5, 16, 24}})
    check_queued_matmul(trial, size, finish += 5);
  if (trial.small()) return;
  for (const ProductSize size : {ProductSize{9, 18, 0},
                                 {7, 80, 0},
                                 {1000, 16, 0},
                                 {700, 23, 0},
                                 {20, 144, 48},
                                 {20, 32, 160},
                                 {4300, 48, 20},
                                 {4300, 48, 36},
                                 {8500, 67, 21}}) {
    check_queued_matmul(trial, size, finish += 5);
  }
}

/// An input's gradient that is too large to fuse with the layers shares the weights' launch.
void check_input_gradient(Trial& trial) {
  if (trial.small()) return;
  constexpr u64 kSamples = 36;
  constexpr u64 kUnits = 272;
  const IdBatch batch(trial.device(), {}, kSamples);
  u32 finish = kAccumulate | kMask;
  on_each_queue(trial, batch, Launch::of_gradients, kUnits, [&](OpQueue& queue) {
    check_matmul(trial, {kSamples, 496, kUnits}, 2, finish ^= kAccumulate | kMask,
                 [&](Device&, const Tensor& a, const auto&... rest) {
                   const Tensor scratch = trial.poisoned(1, column_sums_scratch(kSamples, kUnits));
                   trial.allow_writes(scratch);
                   queue.bias_gradient(a, queue.dense_gradient(), scratch);
                   queue.matmul(a, rest...);
                 });
  });
}

/// The gradients of a layer's weights and bias, which a fused queue sums in splits of the samples.
void check_layer_gradients(Trial& trial, ProductSize size) {
  const u64 inputs = size.m;
  const u64 units = size.n;
  const u64 samples = size.k;
  const IdBatch batch(trial.device(), {}, samples);
  on_each_queue(trial, batch, Launch::of_gradients, (inputs + 1) * units, [&](OpQueue& queue) {
    trial.begin(fmt::format("{} samples of {}x{}", samples, inputs, units), units);
    const Matrix x = trial.random(samples, inputs);
    const Matrix y_gradient = trial.random(samples, units);
    const Tensor scratch = trial.poisoned(1, column_sums_scratch(samples, units));
    trial.allow_writes(scratch);
    const Tensor weights = queue.dense_gradient().view(0, inputs, units);
    const Tensor bias = queue.dense_gradient().view(weights.size(), 1, units);
    queue.weight_gradient(trial.place(x), trial.place(y_gradient), weights);
    queue.bias_gradient(trial.place(y_gradient), bias, scratch);
    queue.finish_gradients();
    trial.expect("weights", weights, product(transposed(x), y_gradient),
                 trial.for_product(samples));
    trial.expect("bias", bias, product(Matrix(1, samples, 1), y_gradient), for_sum(samples));
  });
}

void check_layer_gradient_sizes(Trial& trial) {
  check_layer_gradients(trial, {5, 7, 9});
  if (trial.small()) return;
  for (const ProductSize size : {ProductSize{67, 18, 131},
                                 {16, 32, 9000},
                                 {3, 11, 9000},
                                 {70, 1, 300},
                                 {64, 36, 256},
                                 {36, 64, 256},
                                 {900, 930, 5}}) {
    check_layer_gradients(trial, size);
  }
}

void check_column_sums(Trial& trial) {
  for (const Size size : trial.sizes({{1, 1}, {37, 35}, {1027, 3}},
                                     {{128, 64}, {129, 1}, {1000, 257}, {20011, 50}})) {
    trial.begin(size);
    const Matrix x = trial.random(size.rows, size.columns);
    const Tensor sums = trial.poisoned(1, size.columns);
    const Tensor scratch = trial.poisoned(1, column_sums_scratch(size.rows, size.columns));
    trial.allow_writes(scratch);
    column_sums(trial.device(), trial.place(x), sums, scratch);
    trial.expect("sums", sums, product(Matrix(1, size.rows, 1), x), for_sum(size.rows));
  }
}

}  // namespace

void add_dense_cases(Cases& cases) {
  cases.push_back({"matmul at odd sizes", check_odd_matmuls});
  cases.push_back({"matmul at thin sizes", check_thin_matmuls});
  cases.push_back({"matmul at large sizes", check_large_matmuls});
  cases.push_back({"matmul with each finish", check_matmul_finishes});
  cases.push_back({"matmul by the portable kernels", check_portable_matmuls});
  cases.push_back({"matmul in each tiling and precision", check_tiled_matmuls});
  cases.push_back({"matmul in a step", check_queued_matmuls});
  cases.push_back({"gradients of a layer", check_layer_gradient_sizes});
  cases.push_back({"gradient of a large layer's input", check_input_gradient});
  cases.push_back({"column sums", check_column_sums});
}

}  // namespace weft::conformance
