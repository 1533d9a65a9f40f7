// Tables in host memory, behind a cache on a device that runs the dialect's kernels.
#include <set>

#include "weft/models/predictor.h"
#include "weft/models/selftest/queued_run.h"
#include "weft/models/step/table_cache.h"
#include "weft/runtime/random.h"
#include "weft/tests/backends.h"

namespace weft::test {
namespace {

std::shared_ptr<Device> queued_cpu() {
  return open_device("cpu", {.threads = 1, .portable_kernels = true});
}

}  // namespace

TEST_CASE("a cache of any size always has a step's rows, and loses no change") {
  for (u64 seed = 0; seed < 40; ++seed) {
    INFO("seed " << seed);
    const Random random(seed);
    u64 draw = 0;
    const auto below = [&](u64 limit) { return static_cast<u32>(random.bits(draw++) % limit); };
    const u32 rows = 1 + below(90);
    const u32 most = 1 + below(rows);
    std::vector<u32> table(rows), expected(rows), cache(most + below(rows - most + 1));
    CacheLines lines(rows, cache.size(), /*written=*/true);
    const auto store = [&] {
      for (const auto [row, line] : lines.stores) {
        REQUIRE(lines.is_leaving(row));
        table[row] = cache[line];
        lines.arrived(row);
      }
    };
    for (int round = 0; round < 12; ++round) {
      std::vector<std::vector<u32>> steps(1 + below(9));
      for (std::vector<u32>& step : steps) {
        std::set<u32> distinct;
        for (u32 left = below(most + 1); left > 0; --left) distinct.insert(below(1 + below(rows)));
        step.assign(distinct.begin(), distinct.end());
      }
      lines.look_ahead(std::vector<std::span<u32>>(steps.begin(), steps.end()));
      for (std::vector<u32>& step : steps) {
        const std::vector<u32> ids = step;
        lines.place(step);
        store();
        for (const auto [row, line] : lines.loads) cache[line] = table[row];
        for (std::size_t i = 0; i < ids.size(); ++i)
          REQUIRE(++cache[step[i]] == ++expected[ids[i]]);
      }
      if (round % 4 != 3) continue;
      lines.clean();
      store();
      REQUIRE(table == expected);
    }
  }
}

TEST_CASE("cached tables train to the bits of resident ones, with every optimiser and precision") {
  const auto device = queued_cpu();
  const std::vector<std::string> names = architecture_names();
  for (u32 number = 0; number < 12; ++number) {
    const auto kind = static_cast<OptimizerKind>(number % 6);
    const std::string& name = names[number % names.size()];
    INFO(name << ", case " << number);
    const ToyTask toy(Task::binary, 260, /*shared_table=*/number % 3 == 0, /*height=*/9);
    Network network = toy.network(name, 0.1F);
    network.store_tables_as(number < 6 ? ElementType::fp32 : ElementType::fp16);
    if (number % 4 == 1) network.freeze({0}, 0);
    LearnerSettings settings = toy.settings(kind, 21);
    if (number % 5 == 2) settings.optimizer.clip_norm = 0.1F;
    if (number % 2 == 1) settings.first_layer = FirstLayer::each_distinct_id;
    QueuedRunOptions options{.averages = number % 4 < 2};
    const QueuedRun resident(*device, network, toy.data, settings, 30, options);
    keep_tables_on_host(network, *device);
    options.forms.most_cache_bytes = number % 3 * 6000;
    CHECK((QueuedRun(*device, network, toy.data, settings, 30, options) == resident));
  }
}

TEST_CASE("tables on the host predict as resident ones do, in every type and at an odd width") {
  const auto device = queued_cpu();
  const ToyTask toy(Task::binary, 300, /*shared_table=*/true, /*height=*/9);
  for (const ElementType type : {ElementType::fp32, ElementType::fp16, ElementType::int8}) {
    Network network = build_network({.embedding_sizes = {7}, .hidden = {5}}, toy.shape);
    network.store_tables_as(type);
    const Weights weights(*device, network);
    weights.initialize(*device, network, 3);
    Network on_host = network;
    keep_tables_on_host(on_host, *device);
    CHECK(Predictor(*device, on_host, weights, toy.task).predict(toy.data) ==
          Predictor(*device, network, weights, toy.task).predict(toy.data));
  }
}

}  // namespace weft::test
