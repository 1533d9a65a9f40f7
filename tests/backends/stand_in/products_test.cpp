#include <bit>
#include <cmath>

#include "weft/models/selftest/queued_run.h"
#include "weft/ops/dense/dense.h"
#include "weft/ops/dense/halves.h"
#include "weft/runtime/random.h"
#include "weft/tests/backends/stand_in/fixture.h"

namespace weft::test {
namespace {

/// The bounds on the error of a sum of seven products, which tell the precisions apart.
void check_error_suits(Precision precision, double error) {
  INFO(std::string(to_string(precision)));
  constexpr std::array kLeast{0.0, 1e-4, 1e-4, 2e-3};
  constexpr std::array kMost{1e-5, 2e-3, 2e-3, 2e-2};
  CHECK(error >= kLeast.at(static_cast<int>(precision)));
  CHECK(error < kMost.at(static_cast<int>(precision)));
}

/// y = x · w + bias, on views that are aligned to one float only.
struct BiasedLayer {
  static constexpr u64 kRows = 19;
  static constexpr u64 kDepth = 7;
  static constexpr u64 kWidth = 33;

  explicit BiasedLayer(Device& device) : values(2000), all(make_tensor(device, 1, values.size())) {
    for (u64 i = 0; i < values.size(); ++i) values[i] = Random(1).symmetric(i, 1);
    upload(device, all, values.data());
  }

  double error(Device& device, bool relu) const {
    const std::vector<float> results = download(device, y);
    double worst = 0;
    for (u64 i = 0; i < results.size(); ++i) {
      double sum = values[bias.offset() + i % kWidth];
      for (u64 j = 0; j < kDepth; ++j) {
        sum += double{values[x.offset() + i / kWidth * kDepth + j]} *
               values[w.offset() + j * kWidth + i % kWidth];
      }
      if (std::isnan(results[i])) return INFINITY;
      worst = std::max(worst, std::abs(results[i] - (relu ? std::max(sum, 0.0) : sum)));
    }
    return worst;
  }

  std::vector<float> values;
  Tensor all;
  Tensor x = all.view(1, kRows, kDepth);
  Tensor w = all.view(201, kDepth, kWidth);
  Tensor bias = all.view(501, 1, kWidth);
  Tensor y = all.view(601, kRows, kWidth);
};

}  // namespace

TEST_CASE_FIXTURE(StandIn, "each precision reaches the library") {
  const std::vector<Precision> precisions = open()->info().precisions;
  REQUIRE(precisions.size() >= 3);
  for (const Precision precision : precisions) {
    const auto device = open({.precision = precision});
    constexpr u64 kRows = BiasedLayer::kRows;
    const BiasedLayer layer(*device);
    for (u64 row = 0; row < kRows; ++row) copy(*device, layer.bias, layer.y.slice_rows(row, 1));
    REQUIRE(device->gemm({.a = as_factor(*device, layer.x),
                          .b = as_factor(*device, layer.w),
                          .c = layer.y,
                          .accumulate = true}));
    check_error_suits(precision, layer.error(*device, false));
    CHECK(product_error(*device, 19, 33, 7) < 2e-2);
  }
}

TEST_CASE_FIXTURE(StandIn, "factors are narrowed to the nearest, and ties to even") {
  const auto narrowed = [](Precision precision, const std::vector<float>& values) {
    const auto device = open({.precision = precision});
    const Tensor x = make_tensor(*device, values.size(), 1);
    const Tensor one = make_tensor(*device, 1, 1);
    upload(*device, x, values.data());
    fill(*device, one, 1);
    const Tensor y = make_tensor(*device, values.size(), 1);
    REQUIRE(device->gemm({as_factor(*device, x), as_factor(*device, one), y}));
    return download(*device, y);
  };
  CHECK(narrowed(Precision::fp16,
                 {2049, 2051, -2049.5F, 65519, 65520, 0x1p-25F, 0x3p-25F, 0x1.fffp-15F}) ==
        std::vector<float>{2048, 2052, -2050, 65504, INFINITY, 0, 0x1p-23F, 0x1p-14F});
  CHECK(narrowed(Precision::bf16, {257, 259, -257.5F, 0x1.fffffep127F, -INFINITY}) ==
        std::vector<float>{256, 260, -258, INFINITY, -INFINITY});
  for (const Precision precision : {Precision::fp16, Precision::bf16}) {
    CHECK(std::isnan(narrowed(precision, {std::bit_cast<float>(0x7fffffffU)})[0]));
  }
}

TEST_CASE_FIXTURE(StandIn, "a bias and ReLU are the product's epilogue, in a graph too") {
  const std::vector<Precision> precisions = open()->info().precisions;
  for (const Precision precision : precisions) {
    for (const bool relu : {false, true}) {
      const auto device = open({.precision = precision});
      const BiasedLayer layer(*device);
      const Gemm product{as_factor(*device, layer.x), as_factor(*device, layer.w), layer.y};
      const auto replay =
          device->record([&] { REQUIRE(device->gemm_with_bias(product, layer.bias, relu)); });
      CHECK(download(*device, layer.all) == layer.values);
      gpus.counts = {};
      replay();
      CHECK(gpus.counts.replays == 1);
      check_error_suits(precision, layer.error(*device, relu));
    }
  }
}

TEST_CASE_FIXTURE(StandIn, "a large layer is one launch, or two if the library has no epilogue") {
  const auto device = open();
  const Tensor x = zeros(*device, 600, 600);
  const Tensor y = make_tensor(*device, 600, 600);
  const Tensor bias = make_tensor(*device, 1, 600);
  fill(*device, bias, 5);
  for (const bool fused : {true, false}) {
    gpus.settings.has_epilogue_kernels = fused;
    fill(*device, y, 0);
    gpus.counts = {};
    matmul(*device, x, x, y, {.bias = bias, .relu = true});
    CHECK(gpus.counts.fused_products == (fused ? 1 : 0));
    CHECK(gpus.counts.launches == (fused ? 1 : 2));
    CHECK(download(*device, y).back() == 5);
  }
}

TEST_CASE_FIXTURE(StandIn, "large layers keep their factors in 16 bits, and train as in FP32") {
  constexpr u64 kSamples = 600;
  const ToyTask toy(Task::binary, kSamples);
  const InputShape ids{.ids = toy.shape.ids};
  Dataset data = toy.data;
  data.numbers = {};
  const Network network =
      build_network({.name = "mlp", .embedding_sizes = {127}, .hidden = {504, 500}}, ids);
  const auto weights_after = [&](Device& device, FirstLayer form, u64 steps) {
    LearnerSettings settings = toy.settings(OptimizerKind::sgd, kSamples);
    settings.first_layer = form;
    return QueuedRun(device, network, data, settings, steps, {.averages = false}).weights;
  };
  const auto distance = [](const std::vector<float>& a, const std::vector<float>& b) {
    double sum = 0;
    for (std::size_t i = 0; i < a.size(); ++i) sum += std::pow(a[i] - b[i], 2);
    return std::sqrt(sum);
  };
  const auto cpu = open_device("cpu");
  const std::vector<float> expected = weights_after(*cpu, FirstLayer::each_sample, 2);
  const double last_step = distance(expected, weights_after(*cpu, FirstLayer::each_sample, 1));
  for (const bool projects : {false, true}) {
    gpus.counts = {};
    const auto device = open({.precision = projects ? Precision::bf16 : Precision::fp16});
    const FirstLayer form = projects ? FirstLayer::each_distinct_id : FirstLayer::each_sample;
    CHECK(distance(weights_after(*device, form, 2), expected) < 0.05 * last_step);
    CHECK(gpus.counts.products_of_halves >= (projects ? 6 : 12));
    CHECK(gpus.counts.products_into_halves * 6 == (projects ? 0 : gpus.counts.products_of_halves));
  }
}

TEST_CASE_FIXTURE(StandIn, "running out of memory names the remedy, and products go on") {
  const auto device = open();
  const Tensor x = zeros(*device, 1, 1);
  CHECK_FAILS_WITH(device->allocate(gpus.settings.memory_bytes),
                   "Use a smaller batch, smaller tables, or --backend cpu");
  CHECK(device->gemm({x, x, zeros(*device, 1, 1)}));
}

}  // namespace weft::test
