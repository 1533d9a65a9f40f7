#include "weft/tests/backends/stand_in/fixture.h"

namespace weft::test {

TEST_CASE_FIXTURE(StandIn, "a graph that the driver refuses is given up, once, and steps go on") {
  using enum stand_in::GraphFault;
  for (const auto fault : {begin_capture, captured_work, end_capture, instantiate}) {
    INFO("fault " << static_cast<int>(fault));
    gpus.settings.graph_fault = none;
    const auto device = open();
    const AddTwo add(*device);
    const auto earlier = device->record(add.step);
    CHECK(device->take_notice().empty());

    gpus.settings.graph_fault = fault;
    gpus.counts = {};
    const auto step = device->record(add.step);
    CHECK_CONTAINS(device->take_notice(), "a step could not be made a graph");
    CHECK_CONTAINS(device->info().driver, "no graphs");
    device->record(add.step)();
    CHECK(device->take_notice().empty());
    step();
    CHECK(gpus.counts.replays == 0);
    earlier();
    CHECK(gpus.counts.replays == 1);
    CHECK(download(*device, add.total)[0] == 6);
  }
}

TEST_CASE_FIXTURE(StandIn, "a step with no room to be rehearsed runs without a graph") {
  const ScopedVariable limit("WEFT_DEVICE_MEMORY", "50000");
  const auto device = open();
  const Tensor x = zeros(*device, 1, 100);
  const Tensor square = zeros(*device, 100, 100);
  fill(*device, x, 3);
  device->record([&] { REQUIRE(device->gemm({x, x, square, true})); })();
  CHECK_CONTAINS(device->take_notice(), "out of memory");
  CHECK(download(*device, square).back() == 9);
}

TEST_CASE_FIXTURE(StandIn, "a device records any number of graphs with a fused product") {
  const auto device = open();
  const Tensor x = zeros(*device, 1, 1);
  const Tensor y = zeros(*device, 1, 1);
  for (int graph = 0; graph < 100; ++graph) {
    device->record([&] { REQUIRE(device->gemm_with_bias({x, x, y}, x, true)); })();
  }
  CHECK(gpus.counts.replays == 100);
}

TEST_CASE_FIXTURE(StandIn, "WEFT_GRAPHS=0 does without graphs, and says so once") {
  const ScopedVariable off("WEFT_GRAPHS", "0");
  const auto device = open();
  const AddTwo add(*device);
  device->record(add.step)();
  CHECK_CONTAINS(device->take_notice(), "WEFT_GRAPHS is 0");
  CHECK_CONTAINS(device->info().driver, "no graphs");
  device->record(add.step)();
  CHECK(device->take_notice().empty());
  CHECK(gpus.counts.replays == 0);
  CHECK(download(*device, add.total)[0] == 4);
  const ScopedVariable mistaken("WEFT_GRAPHS", "off");
  CHECK_FAILS_WITH(open(), "WEFT_GRAPHS is 'off'");
}

TEST_CASE_FIXTURE(StandIn, "64 steps to an upload and a graph take a quarter of a call each") {
  constexpr u64 kSteps = 64;
  constexpr u64 kRounds = 40;
  const auto device = open();
  const AddTwo add(*device);
  const Tensor controls = make_tensor(*device, 1, 1024);
  const std::vector<float> values(controls.size());
  const auto replay = device->record([&] {
    for (u64 step = 0; step < kSteps; ++step) add.step();
  });
  gpus.counts = {};
  for (u64 round = 0; round < kRounds; ++round) {
    upload(*device, controls, values.data());
    replay();
    CHECK(gpus.pending_work() > 0);
  }
  CHECK(gpus.counts.driver_calls <= 14 * kRounds);
  CHECK(download(*device, add.total)[0] == 2 * kSteps * kRounds);
}

}  // namespace weft::test
