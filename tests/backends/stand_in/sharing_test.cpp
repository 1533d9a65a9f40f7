// Networks that share their launches, through the host code.
#include <future>

#include "weft/models/selftest/queued_run.h"
#include "weft/runtime/device_shares.h"
#include "weft/tests/backends/stand_in/fixture.h"
#include "weft/tests/models/runs.h"

namespace weft::test {
namespace {

/// The launches that `work` adds.
u64 launches_in(Device& device, FunctionRef<void()> work) {
  const u64 before = device.status().launches;
  work();
  return device.status().launches - before;
}

}  // namespace

TEST_CASE_FIXTURE(StandIn, "networks with their own rates, seeds and lengths get their own bits") {
  constexpr u32 kMembers = 6;
  const ToyTask toy(Task::binary, 100);
  const Network network = toy.network("wide-deep", 0.1F);
  const auto run_on = [&](Device& device, u32 member, u64 steps) {
    LearnerSettings settings = toy.settings(static_cast<OptimizerKind>(member), 12);
    settings.seed = member;
    settings.optimizer.dense.learning_rate /= static_cast<float>(1 + member);
    return QueuedRun(device, network, toy.data, settings, steps,
                     {.forms = {.most_in_graph = 2}, .steps_between_waits = 4});
  };
  const auto device = open();
  const DeviceShares shares(device, kMembers);
  std::vector<std::optional<QueuedRun>> together(kMembers);
  const auto launches_together = [&](u64 steps) {
    return launches_in(*device, [&] {
      shares.run([&](u32 member) {
        together[member] = run_on(*shares.device(member), member, steps - member % 2 * 3);
      });
    });
  };
  const auto launches_alone = [&](u64 steps) {
    return launches_in(*device, [&] { run_on(*device, 0, steps); });
  };
  // The difference leaves out the fills that set a network up.
  const u64 fewer = launches_together(4);
  const u64 shared = launches_together(20) - fewer;
  CHECK(gpus.counts.replays > 0);
  CHECK(2 * shared <= 3 * (launches_alone(20) - launches_alone(4)));
  for (u32 member = 0; member < kMembers; ++member)
    CHECK((together[member] == run_on(*device, member, 20 - member % 2 * 3)));
}

TEST_CASE_FIXTURE(StandIn, "six members take at most 1.5 times the launches of one") {
  const Shop shop(500);
  const auto device = open();
  const auto train_six = [&](const std::string& json, const TrainHooks& hooks = {}) {
    TrainOptions options = shop_options(
        R"({"ensemble": 6, "hidden": [4], "model": "mlp", "batch-size": 8, "id-dropout": 1})");
    options.merge_json(json);
    options.out = shop.folder.path("model");
    return launches_in(*device, [&] { train(shop.source, options, hooks, device); });
  };
  // The second epoch's, with its validation and its copy of the best weights.
  const u64 of_one =
      train_six(R"({"ensemble": 1, "epochs": 2})") - train_six(R"({"ensemble": 1, "epochs": 1})");
  const u64 first_epoch = train_six(R"({"epochs": 1})");
  const u64 two_epochs = train_six(R"({"epochs": 2})");
  CHECK(2 * (two_epochs - first_epoch) <= 3 * of_one);

  // A caller that may end each member early has them trained in turn.
  const std::string together = read_file(shop.folder.path("model"));
  CHECK(train_six(R"({"epochs": 2})", {.enough = [] { return false; }}) > 2 * two_epochs);
  CHECK(read_file(shop.folder.path("model")) == together);
}

TEST_CASE_FIXTURE(StandIn, "more members than a launch holds, with products and fills, add up") {
  constexpr u32 kMembers = 35;
  const DeviceShares shares(open(), kMembers);
  std::vector<float> totals(kMembers);
  shares.run([&](u32 member) {
    Device& own = *shares.device(member);
    const AddTwo sum(own);
    // The library's answer is not known yet, so this one is no graph.
    own.record(sum.step)();
    const auto replay = own.record(sum.step);
    for (u32 step = 0; step < member; ++step) replay();
    totals[member] = download(own, sum.total)[0];
  });
  for (u32 member = 0; member < kMembers; ++member) CHECK(totals[member] == 2 * (member + 1));
}

TEST_CASE_FIXTURE(StandIn, "a member that fails, or is busy on the host, holds up no other") {
  const DeviceShares shares(open(), 3, std::chrono::milliseconds(10));
  std::promise<float> reversed;
  float heard = 0;
  const auto task = [&](u32 member) {
    if (member == 0) {
      heard = reversed.get_future().get();
      return;
    }
    Device& own = *shares.device(member);
    const Tensor result = zeros(own, 1, 4);
    {
      // It is dropped while the launch that reads it is still held back.
      const Tensor source = make_tensor(own, 1, 4);
      upload(own, source, std::array<float, 4>{1, 2, 3, 4}.data());
      launch(own, test_kernels(), "reverse_fours", {1, 1}, {source, result});
    }
    require(member == 1, "a planted failure");
    reversed.set_value(download(own, result)[0]);
  };
  CHECK_FAILS_WITH(shares.run(task), "a planted failure");
  CHECK(heard == 4);
}

}  // namespace weft::test
