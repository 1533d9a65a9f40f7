#include "weft/ops/embedding/row_codec.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "weft/ops/dense/dense.h"
#include "weft/ops/embedding/embedding.h"
#include "weft/runtime/random.h"
#include "weft/tests/ops/devices.h"

namespace weft::test {

TEST_CASE("each finite fp16 decodes to its value, and what lies between goes to the nearest") {
  std::vector<std::uint16_t> bits(0x7c00);
  std::iota(bits.begin(), bits.end(), 0);
  std::vector<float> values(bits.size());
  decode(ElementType::fp16, bits.data(), values);
  u64 wrong = 0;
  for (u32 i = 0; i + 1 < bits.size(); ++i) {
    const int exponent = static_cast<int>(i >> 10);
    const double value =
        std::ldexp((i & 1023) + (exponent > 0 ? 1024 : 0), std::max(exponent, 1) - 25);
    const float gap = values[i + 1] - values[i];
    const std::array tried{values[i], -values[i], values[i] + 0.49F * gap, values[i] + 0.5F * gap,
                           values[i] + 0.51F * gap};
    std::array<std::uint16_t, tried.size()> found{};
    const bool fits = encode(ElementType::fp16, tried, found.data());
    wrong += !fits || values[i] != value ||
             !std::ranges::equal(found, std::array{i, i | 0x8000, i, i + i % 2, i + 1});
  }
  CHECK(wrong == 0);
  for (const float value : {65505.0F, -1e6F, INFINITY, NAN})
    CHECK(!encode(ElementType::fp16, {&value, 1}, bits.data()));
}

TEST_CASE("an int8 row is within half a step of its own largest value") {
  const auto device = open_device("cpu");
  const Tables tables(*device, {{3, 2}, {40, 5}}, ElementType::int8, 256);
  REQUIRE(tables.shards().size() > 1);
  std::vector<float> values(200);
  for (u64 i = 5; i < values.size(); ++i)
    values[i] = std::ldexp(Random(1).symmetric(i, 1), static_cast<int>(i / 5) - 20);
  tables.write(*device, 1, 0, values);
  std::vector<float> read(values.size() - 15);
  tables.read(*device, 1, 3, read);
  for (u64 i = 15; i < values.size(); ++i)
    REQUIRE(std::abs(read[i - 15] - values[i]) <=
            std::ldexp(1.0 / 254, static_cast<int>(i / 5) - 20));
  tables.read(*device, 1, 0, std::span(read).first(5));
  CHECK(read[0] == 0);
  values[7] = INFINITY;
  CHECK_FAILS_WITH(tables.write(*device, 1, 0, values),
                   "table 1 has a value that int8 cannot hold");
  CHECK_FAILS_WITH(tables.state_like(*device), "for predicting");
}

TEST_CASE("steps far below fp16's last bit add up") {
  constexpr u32 kWidth = 512;
  constexpr u32 kSteps = 1000;
  const auto device = open_device("cpu");
  const Tables tables(*device, {{1, kWidth}}, ElementType::fp16);
  std::vector<float> row(kWidth, 1);
  tables.write(*device, 0, 0, row);
  IdBatch batch(*device, {{1}, {{}}}, 1);
  batch.ids(0)[0] = 0;
  batch.commit(1);
  Embedding embedding(*device, batch, tables);
  const Tensor gradient = make_tensor(*device, 1, kWidth);
  fill(*device, gradient, -1);
  // A hundredth of the gap above 1, which rounding to the nearest would lose every time.
  const UpdateControl settings{.learning_rate = 1e-5F};
  const Tensor control = make_tensor(*device, 1, 4);
  upload(*device, control, &settings);
  const TableState state{.step = zeros(*device, 1, 1), .overflows = zeros(*device, 1, 1)};
  for (u32 step = 0; step < kSteps; ++step) {
    upload(*device, state.step, &step);
    embedding.update({.kind = OptimizerKind::sgd}, control, state, gradient);
  }
  tables.read(*device, 0, 0, row);
  CHECK(std::abs(std::accumulate(row.begin(), row.end(), 0.0) / kWidth - 1.01) < 5e-4);
  CHECK(*std::ranges::max_element(row) < 1.03F);
}

TEST_CASE("ops on floats refuse a tensor of another type") {
  const auto device = open_device("cpu");
  const Tensor floats = zeros(*device, 2, 2);
  const Tensor halves = floats.as(ElementType::fp16);
  CHECK(halves.size() == 8);
  CHECK_FAILS_WITH(matmul(*device, halves.view(0, 2, 2), floats, zeros(*device, 2, 2)),
                   "is fp16, not fp32");
  CHECK_FAILS_WITH(download(*device, halves), "needs fp32, not fp16");
  CHECK_FAILS_WITH(halves.view(1, 1, 2).as(ElementType::fp32), "whole fp32 elements");
  CHECK_FAILS_WITH(Argument(halves.view(1, 1, 2)), "start on four bytes");
}

}  // namespace weft::test
