// Several cards in one process, and tables larger than one, through the host code.
#include <dlfcn.h>

#include "weft/models/distributed/device_group.h"
#include "weft/models/layers.h"
#include "weft/models/recommender.h"
#include "weft/models/selftest/queued_run.h"
#include "weft/models/step/table_cache.h"
#include "weft/tests/backends/ptx/fault.h"
#include "weft/tests/backends/stand_in/fixture.h"
#include "weft/tests/models/runs.h"

namespace weft::gpu {

// The simulated NCCL is part of this program.
void* collectives_handle() {
  return stand_in::simulator().settings.nccl_version != 0 ? dlopen(nullptr, RTLD_LAZY) : nullptr;
}

}  // namespace weft::gpu

namespace weft::test {
namespace {

struct Cards : StandIn {
  Cards() { gpus.settings.cards = 3; }

  static std::shared_ptr<Device> first_of(u32 count) {
    REQUIRE(plugin_backend().devices().size() >= count);
    const auto open = [](u32 index) { return plugin_backend().open(index, {}, make_threads(1)); };
    std::shared_ptr<Device> first = open(0);
    for (u32 index = 1; index < count; ++index)
      first->partners.emplace_back([=] { return open(index); });
    return first;
  }

  QueuedRun run_on(auto& devices, u64 steps = 18) const {
    return {devices, network, toy.data, settings, steps, {.forms = {.most_in_graph = 2}}};
  }

  /// An epoch is four full batches and one of a single row.
  ToyTask toy{Task::binary, 49, /*shared_table=*/true, /*height=*/24};
  Network network = toy.network("wide-deep", 0.1F);
  LearnerSettings settings = toy.settings(OptimizerKind::adam, 12);
};

}  // namespace

TEST_CASE_FIXTURE(Cards, "cards exchange within graphs, follow the CPU, and get the host's bits") {
  settings.optimizer.clip_norm = 0.3F;
  const QueuedRun expected = run_on(*open_device("cpu"));
  for (const u32 count : {2, 3}) {
    gpus.settings.nccl_version = 22809;
    gpus.counts = {};
    DeviceGroup direct(with_partners(first_of(count)));
    CHECK_CONTAINS(direct.first().notes().back(), "CCL 2.28.9");
    const QueuedRun together = run_on(direct);
    CHECK(gpus.counts.captured_exchanges > 0);
    CHECK(gpus.counts.replays > 0);
    CHECK(direct.first().device().take_notice().empty());
    CHECK(largest_difference(together.losses, expected.losses) < 2e-5);
    if (count == 2) continue;

    gpus.settings.nccl_version = 0;
    gpus.counts = {};
    DeviceGroup through_host(with_partners(first_of(count)));
    CHECK_CONTAINS(through_host.first().notes().back(), "CCL is not installed");
    CHECK((run_on(through_host) == together));
    CHECK(gpus.counts.bytes_between_cards == 0);
  }
}

TEST_CASE_FIXTURE(Cards,
                  "large layers are summed in pieces, and a step uploads only its controls") {
  network = build_network({.embedding_sizes = {4}, .hidden = {260, 260}}, toy.shape);
  DeviceGroup group(with_partners(first_of(2)));
  const auto uploads_for = [&](u64 steps) {
    const u64 before = group.first().device().status().uploaded_bytes;
    CHECK(largest_difference(run_on(group, steps).losses,
                             run_on(*open_device("cpu"), steps).losses) < 2e-5);
    return group.first().device().status().uploaded_bytes - before;
  };
  CHECK(uploads_for(8) - uploads_for(6) <= 2 * 128);
}

TEST_CASE_FIXTURE(Cards, "an old library, or one card twice, goes through the host") {
  gpus.settings.nccl_version = 2708;
  CHECK_CONTAINS(DeviceGroup(with_partners(first_of(2))).first().notes().back(), "older than 2.9");
  CHECK_CONTAINS(DeviceGroup({first_of(1), first_of(1)}).first().notes().back(), "share a device");
}

TEST_CASE_FIXTURE(Cards, "an error on one card's thread, within a step, ends the run") {
  for (const u32 failing : {0, 2}) {
    std::atomic<int> steps = 0;
    Network faulty = network;
    const Value output = network.output();
    faulty.add_layer({.inputs = {output},
                      .output = faulty.add_value(1),
                      .forward =
                          [](Workspace& space) {
                            fill(space.device(), space.value(space.network().output()), 0);
                          },
                      .backward =
                          [&](Workspace& space) {
                            require(space.device().info().index != failing || ++steps < 4,
                                    "a planted error");
                            fill(space.device(), space.claim_gradient(output).tensor, 0);
                          }});
    DeviceGroup group(with_partners(first_of(3)));
    CHECK_FAILS_WITH(QueuedRun(group, faulty, toy.data, settings, 40, {{.most_in_graph = 2}}),
                     "a planted error");
  }
}

TEST_CASE_FIXTURE(Cards, "a kernel's fault on one card frees the others, which wait for it") {
  int launches = 0;
  gpus.settings.loader = [&, load = gpus.settings.loader](const void* image) {
    auto code = load(image);
    if (!code->functions.contains("route_merge")) return code;
    auto& run = code->functions["route_merge"].run;
    run = [&, sound = run](auto... arguments) {
      if (gpus.current_card() == 1 && ++launches == 23) throw ptx::Fault("a planted fault");
      sound(arguments...);
    };
    return code;
  };
  {
    DeviceGroup group(with_partners(first_of(3)));
    CHECK_FAILS_WITH(run_on(group, 40), "on " + plugin_backend().devices()[1].id());
  }
  CHECK(gpus.counts.replays > 0);
  CHECK(gpus.broken_rules.empty());
  // A card that has failed takes nothing back.
  gpus = {};
}

TEST_CASE_FIXTURE(Cards, "the simulated NCCL refuses counts that differ") {
  {
    DeviceGroup devices(with_partners(first_of(2)));
    const auto work = [](ProcessGroup& group) {
      const u32 rank = group.roles().rank;
      const Tensor words = zeros(group.device(), 1, 4 + rank);
      rank == 0 ? group.link().send(1, words) : group.link().receive(0, words);
      group.link().start();
      group.link().finish();
      group.device().synchronize();
    };
    CHECK_THROWS(devices.run(work));
  }
  REQUIRE(!gpus.broken_rules.empty());
  CHECK_CONTAINS(gpus.broken_rules.front(), "the count of the send");
  gpus = {};
}

TEST_CASE_FIXTURE(Cards,
                  "two cards train, validate and return a model of targets and a recommender") {
  const Shop shop(120);
  const TrainOptions options =
      shop_options(R"({"epochs": 2, "hidden": 4, "optimizer": "sgd", "average": 1})");
  CHECK(largest_difference(train(shop.source, options, {}, first_of(2)).predict(shop.source),
                           train(shop.source, options).predict(shop.source)) < 1e-3);
  TrainOptions ranking;
  ranking.merge_json(R"({"task": "ranking", "user": "user", "item": "item", "dropout": 0,
      "epochs": 2, "optimizer": "sgd", "lr": 0.1, "temperature": 0.5, "recency": 0, "id-dropout": 0,
      "embedding-size": 4, "batch-size": 16, "backend": "cpu"})");
  const auto scores_on = [&](const std::shared_ptr<Device>& device) {
    std::vector<double> scores;
    Recommender::train(shop.source, ranking, {}, device)
        .recommend(std::vector<Query>{{"u7"}}, {.keep_seen = true}, [&](u64, auto list) {
          for (const Recommendation& each : list) scores.push_back(each.score);
        });
    return scores;
  };
  CHECK(largest_difference(scores_on(first_of(2)), scores_on(nullptr)) < 1e-3);
}

TEST_CASE_FIXTURE(Cards, "a card's cache gives the bits of resident tables, with steps in graphs") {
  network.store_tables_as(ElementType::fp16);
  const auto card = first_of(1);
  const QueuedRun resident = run_on(*card);
  keep_tables_on_host(network, *card);
  gpus.counts = {};
  CHECK((QueuedRun(*card, network, toy.data, settings, 18, {{.most_cache_bytes = 0}}) == resident));
  CHECK(gpus.counts.replays > 0);
}

}  // namespace weft::test
