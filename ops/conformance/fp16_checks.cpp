#include "weft/ops/conformance/fp16_checks.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "weft/ops/conformance/embedding_scenarios.h"
#include "weft/ops/embedding/row_codec.h"
#include "weft/ops/step/op_queue.h"

namespace weft::conformance {
namespace {

/// What row_codec.h says becomes of an updated value.
double rounded_at_random(double value, u32 key) {
  const double size = std::min<double>(std::abs(value), kLargestFp16);
  const double gap = std::ldexp(1.0, std::max(std::ilogb(size), -14) - 10);
  return std::copysign(std::floor(size / gap + (key >> 19) / 8192.0) * gap, value);
}

}  // namespace

void round_like(Matrix& exact, const Matrix& actual, u64 row, u32 key, double slack) {
  for (u64 j = 0; j < exact.columns; ++j, key += kRoundingGap) {
    exact(row, j) = std::clamp(actual(row, j), rounded_at_random(exact(row, j) - slack, key),
                               rounded_at_random(exact(row, j) + slack, key));
  }
}

void check_fp16_range(Trial& trial) {
  constexpr u32 kWidth = 7;
  constexpr std::array<double, kWidth> kValues{0,        0x1p-27, -0x1.8p-24, 0x1.fffp-15,
                                               -0x1p-14, 65500,   -65504};
  const Scenario scenario = stored_as({.name = "the ends of the range",
                                       .tables = {{1, kWidth}, {1, kWidth}},
                                       .fields = {{0}, {1}},
                                       .samples = 1},
                                      ElementType::fp16);
  EmbeddingRig rig(trial, scenario);
  rig.draw(Draw::even);
  const auto goal = [&](u64 table, u64 j) {
    return kValues.at(j) * static_cast<double>(1 + table);
  };
  const TableState state{.step = trial.place_control(u32{9}),
                         .overflows = trial.place_contiguous(Matrix(1, 2))};
  for (const u32 table : {0, 1})
    rig.tables().write(trial.device(), table, 0, std::array<float, kWidth>{});
  rig.embedding().update({.kind = OptimizerKind::sgd}, trial.place_control(UpdateControl{1}), state,
                         trial.place(tabulate(1, u64{2} * kWidth, [&](u64, u64 j) {
                           return -goal(j / kWidth, j % kWidth);
                         })));
  for (const u32 table : {0, 1}) {
    trial.expect("weights", rig.read(rig.tables(), table),
                 tabulate(1, kWidth,
                          [&](u64, u64 j) {
                            return rounded_at_random(
                                goal(table, j),
                                rounding_key(9, table, 0) + static_cast<u32>(j) * kRoundingGap);
                          }),
                 kExact);
  }
  std::array<u32, 2> overflows{};
  trial.allow_writes(state.overflows);
  download(trial.device(), state.overflows, overflows.data());
  trial.expect_that(overflows == std::array{0U, 1U}, "the second table alone should overflow");
}

void check_fp16_average(Trial& trial) {
  const Scenario scenario = stored_as({.name = "average",
                                       .tables = {{1, trial.small() ? 70U : 40003U}},
                                       .fields = {{0}},
                                       .samples = 1},
                                      ElementType::fp16);
  EmbeddingRig rig(trial, scenario);
  const Tables average(trial.device(), scenario.tables, scenario.type);
  rig.randomise(average, -1);
  const Matrix weights = rig.read(rig.tables(), 0);
  Matrix expected = rig.read(average, 0);
  move_average(trial.device(), rig.tables().shards()[0], average.shards()[0], 0.125F, 3);
  for (u64 j = 0; j < expected.columns; ++j) expected(0, j) += (weights(0, j) - expected(0, j)) / 8;
  const Matrix actual = rig.read(average, 0);
  round_like(expected, actual, 0, average_key(3), 2e-7);
  trial.expect("average", actual, expected, kExact);
}

}  // namespace weft::conformance
